package main

import "hmz.local/sdk/plugin"

const (
	openAIKey    = "OPENAI_API_KEY"
	openAIURL    = "OPENAI_BASE_URL"
	anthropicKey = "ANTHROPIC_API_KEY"
	geminiKey    = "GEMINI_API_KEY"
	useVertex    = "GOOGLE_GENAI_USE_VERTEXAI"
	vertexRegion = "GOOGLE_CLOUD_LOCATION"
)

var ways = []plugin.Way{
	plan("coding-plan", "Alibaba Cloud's Coding Plan", "https://coding-intl.dashscope.aliyuncs.com/v1", "https://coding.dashscope.aliyuncs.com/v1"),
	plan("token-plan", "Alibaba Cloud's Token Plan",
		"https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1", "https://token-plan.cn-beijing.maas.aliyuncs.com/compatible-mode/v1"),
	{Name: "openai-gateway", Help: "another server of the Chat Completions API", Asks: []plugin.Ask{
		{Variable: openAIURL, Prompt: "The server's URL, with its /v1"}, plugin.AskKey(openAIKey), askModel("OPENAI_MODEL"),
	}},
	{Name: "anthropic-gateway", Help: "a server of Anthropic's Messages API", Asks: []plugin.Ask{
		{Variable: "ANTHROPIC_BASE_URL", Prompt: "The server's URL, without /v1"}, plugin.AskKey(anthropicKey), askModel("ANTHROPIC_MODEL"),
	}},
	{Name: "gemini-key", Help: "a key of the Gemini API", Asks: []plugin.Ask{plugin.AskKey(geminiKey), askModel("GEMINI_MODEL")}},
	{Name: "gemini-gateway", Help: "another server of the Gemini API", Asks: []plugin.Ask{
		{Variable: "GOOGLE_GEMINI_BASE_URL", Prompt: "The server's URL"}, plugin.AskKey(geminiKey), askModel("GEMINI_MODEL"),
	}},
	{Name: "vertex", Help: "Vertex AI, with gcloud's default credentials", Sets: map[string]string{useVertex: "true"}, Asks: []plugin.Ask{
		{Variable: "GOOGLE_CLOUD_PROJECT", Prompt: "Project"}, {Variable: vertexRegion, Prompt: "Region", Default: "us-central1"}, askModel("GOOGLE_MODEL"),
	}},
	{Name: "vertex-key", Help: "Vertex AI, with a key", Sets: map[string]string{useVertex: "true"}, Asks: []plugin.Ask{
		plugin.AskKey("GOOGLE_API_KEY"), askModel("GOOGLE_MODEL"),
	}},
}

func plan(name, help, url, urlInChina string) plugin.Way {
	return plugin.Way{Name: name, Help: help, Asks: []plugin.Ask{
		plugin.AskKey(openAIKey),
		{Variable: openAIURL, Prompt: "URL; in mainland China it is " + urlInChina, Default: url},
		{Variable: "OPENAI_MODEL", Prompt: "Model", Optional: true},
	}}
}

func askModel(variable string) plugin.Ask { return plugin.Ask{Variable: variable, Prompt: "Model"} }

// authType is qwen's name for the API of the account in force, or "" if it has no key.
func authType(spec plugin.Spec) string {
	switch {
	case spec.Endpoint.URL != "", spec.Sets(openAIKey):
		return "openai"
	case spec.Sets(anthropicKey):
		return "anthropic"
	case spec.Sets(useVertex):
		return "vertex-ai"
	case spec.Sets(geminiKey):
		return "gemini"
	}
	return ""
}
