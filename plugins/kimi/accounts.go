package main

import "hmz.local/sdk/plugin"

// The variables from which kimi makes a model. It takes a key from no other.
const (
	modelKey  = "KIMI_MODEL_API_KEY"
	modelURL  = "KIMI_MODEL_BASE_URL"
	modelName = "KIMI_MODEL_NAME"
)

var askKey = plugin.AskKey(modelKey)

var ways = []plugin.Way{
	{Name: "login", Help: "sign in at kimi.ai", Login: []string{"login", "--region", "global"}},
	{Name: "login-cn", Help: "sign in at kimi.com, in mainland China", Login: []string{"login", "--region", "mainland-cn"}},
	{Name: "key", Help: "a key of Kimi Code, or of Moonshot AI's platform", Asks: []plugin.Ask{
		askKey,
		{Variable: modelURL, Prompt: "URL; the platform's is https://api.moonshot.ai/v1", Default: "https://api.kimi.com/coding/v1"},
		{Variable: modelName, Prompt: "Model", Default: endpointModel},
	}},
	{Name: "openai-gateway", Help: "another server of the Chat Completions API", Sets: map[string]string{providerType: "openai"}, Asks: []plugin.Ask{
		{Variable: modelURL, Prompt: "The server's URL, with its /v1"},
		askKey,
		{Variable: modelName, Prompt: "Model"},
	}},
}

// defaultURLs are kimi's, by the type of provider.
var defaultURLs = map[string]string{"": "https://api.moonshot.ai/v1", "kimi": "https://api.moonshot.ai/v1", "openai": "https://api.openai.com/v1"}

// keyUse routes the model that KIMI_MODEL_* describe. No setting changes its server.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	use := manifest.RouteByVariable(survey, defaultURLs[survey.Env[providerType]])
	use.Routes = append(use.Routes, survey.RouteWritten("base_url", func(key plugin.WrittenKey) bool {
		return key.Is("providers.*.api_key") && key.Beside["type"] != "" && defaultURLs[key.Beside["type"]] != ""
	})...)
	return use
}
