package main

import (
	"cmp"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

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
		return key.Is("providers.*.api_key") && slices.Contains([]string{"kimi", "openai", "openai_responses", "anthropic"}, key.Beside["type"])
	})...)
	use.Spare = spareKeys(survey)
	return use
}

// spareKeys returns the written keys and sign-ins that are not for the provider of the turn's model.
func spareKeys(survey plugin.Survey) []plugin.WrittenKey {
	if name := survey.Env[modelName]; name != "" && survey.Env[modelKey] != "" && cmp.Or(survey.Model, name) == name {
		return survey.Written
	}
	chosen := survey.Settings["models."+cmp.Or(survey.Model, survey.Settings["default_model"])+".provider"]
	signsIn := survey.Settings["providers."+chosen+".oauth.key"] != "" || strings.HasPrefix(chosen, "managed:")
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool {
		if !key.In("config.toml") {
			return chosen != "" && !signsIn
		}
		return key.Setting[0] == "providers" && chosen != "" && !strings.HasPrefix(strings.Join(key.Setting, "."), "providers."+chosen+".")
	})
}
