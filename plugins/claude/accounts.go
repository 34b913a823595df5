package main

import "hmz.local/sdk/plugin"

const (
	apiKey    = "ANTHROPIC_API_KEY"
	authToken = "ANTHROPIC_AUTH_TOKEN"
	baseURL   = "ANTHROPIC_BASE_URL"
)

var ways = []plugin.Way{
	{Name: "login", Help: "sign in with a Claude subscription", Login: []string{"auth", "login"}},
	{Name: "console", Help: "sign in to the Anthropic Console, and pay by use", Login: []string{"auth", "login", "--console"}},
	{Name: "token", Help: "a subscription's token, from `claude setup-token`", Asks: []plugin.Ask{
		{Variable: "CLAUDE_CODE_OAUTH_TOKEN", Prompt: "Token", Secret: true},
	}},
	{Name: "key", Help: "an Anthropic API key", Asks: []plugin.Ask{plugin.AskKey(apiKey)}},
	{Name: "anthropic-gateway", Help: "another server of the Anthropic Messages API", Asks: []plugin.Ask{
		{Variable: baseURL, Prompt: "The server's URL"},
		plugin.AskKey(authToken),
	}},
	{Name: "bedrock", Help: "Amazon Bedrock", Sets: map[string]string{"CLAUDE_CODE_USE_BEDROCK": "1"}, Asks: []plugin.Ask{
		{Variable: "AWS_REGION", Prompt: "AWS region", Default: "us-east-1"},
		{Variable: "AWS_PROFILE", Prompt: "AWS profile", Optional: true},
		{Variable: "AWS_BEARER_TOKEN_BEDROCK", Prompt: "Bedrock API key, in place of a profile", Secret: true, Optional: true},
	}},
	{Name: "vertex", Help: "Google Vertex AI, with gcloud's sign-in", Sets: map[string]string{"CLAUDE_CODE_USE_VERTEX": "1"}, Asks: []plugin.Ask{
		{Variable: "ANTHROPIC_VERTEX_PROJECT_ID", Prompt: "Google Cloud project"},
		{Variable: "CLOUD_ML_REGION", Prompt: "Region", Default: "us-east5"},
	}},
	{Name: "foundry", Help: "Microsoft Foundry", Sets: map[string]string{"CLAUDE_CODE_USE_FOUNDRY": "1"}, Asks: []plugin.Ask{
		{Variable: "ANTHROPIC_FOUNDRY_RESOURCE", Prompt: "Resource name"},
		{Variable: "ANTHROPIC_FOUNDRY_API_KEY", Prompt: "API key, in place of Azure's sign-in", Secret: true, Optional: true},
	}},
}

// catalog lists the models from claude's answer to the handshake. It sends no prompt, so it spends nothing.
var catalog = plugin.Catalog{
	Args: []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--no-session-persistence", "--strict-mcp-config", `--settings={"disableAllHooks":true}`,
	},
	Input: `{"type":"control_request","request_id":"models","request":{"subtype":"initialize"}}` + "\n",
	Path:  "response.response.models.value",
}
