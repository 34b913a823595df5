package main

import "hmz.local/sdk/plugin"

// The variables with a model server's address and key.
const (
	endpointURL = "CODEX_PROVIDER_URL"
	endpointKey = "CODEX_PROVIDER_KEY"
)

var onBedrock = []string{"--config", "model_provider=" + bedrock}

var ways = []plugin.Way{
	{Name: "login", Help: "sign in with ChatGPT", Login: []string{"login"}},
	{Name: "device", Help: "sign in with ChatGPT, by a code on another device", Login: []string{"login", "--device-auth"}},
	// Not `codex login --with-api-key`, which leaves the key where the agent can read it.
	{Name: "key", Help: "an OpenAI API key", Asks: []plugin.Ask{plugin.AskKey("OPENAI_API_KEY")}},
	{
		Name: "token", Help: "a ChatGPT access token", Login: []string{"login", "--with-access-token"},
		Asks: []plugin.Ask{{Variable: "CODEX_ACCESS_TOKEN", Prompt: "Access token", Secret: true}}, Stdin: "CODEX_ACCESS_TOKEN",
	},
	{Name: "openai-gateway", Help: "another server of the OpenAI Responses API", Asks: []plugin.Ask{
		{Variable: endpointURL, Prompt: "The server's URL"},
		plugin.AskKey(endpointKey),
	}},
	{Name: "workload", Help: "OpenAI's workload identity federation", Asks: []plugin.Ask{
		{Variable: "OPENAI_FEDERATION_RULE_ID", Prompt: "Federation rule's id"},
		{Variable: "OPENAI_IDENTITY_TOKEN_FILE", Prompt: "The identity token's file"},
	}},
	{Name: "azure", Help: "Azure OpenAI, by its v1 API", Asks: []plugin.Ask{
		{Variable: endpointURL, Prompt: "URL, as https://RESOURCE.openai.azure.com/openai/v1"},
		plugin.AskKey(endpointKey),
	}},
	{Name: "bedrock", Help: "Amazon Bedrock, with an AWS profile", Args: onBedrock, Asks: []plugin.Ask{
		{Variable: "AWS_REGION", Prompt: "AWS region", Default: "us-east-1"},
		{Variable: "AWS_PROFILE", Prompt: "AWS profile", Optional: true},
	}},
	{Name: "bedrock-key", Help: "Amazon Bedrock, with an API key", Args: onBedrock, Asks: []plugin.Ask{
		{Variable: "AWS_REGION", Prompt: "AWS region", Default: "us-east-1"},
		{Variable: "AWS_BEARER_TOKEN_BEDROCK", Prompt: "Bedrock API key", Secret: true},
	}},
	{Name: "ollama", Help: "a local model, served by Ollama", Asks: []plugin.Ask{
		{Variable: endpointURL, Prompt: "The server's URL", Default: "http://localhost:11434"},
	}},
	{Name: "lmstudio", Help: "a local model, served by LM Studio", Asks: []plugin.Ask{
		{Variable: endpointURL, Prompt: "The server's URL", Default: "http://localhost:1234"},
	}},
}

var recipes = []plugin.Recipe{{
	Name: "openai-responses-compatible", Description: "any server of the OpenAI Responses API",
	Source: "no vendor: you give the address", Key: endpointKey,
	Caveats: []string{"codex cannot use a server that has only Chat Completions."},
}}
