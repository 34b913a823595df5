package main

import "hmz.local/sdk/plugin"

// defaultURLs are kimi's, by the type of provider.
var defaultURLs = map[string]string{"": "https://api.moonshot.ai/v1", "kimi": "https://api.moonshot.ai/v1", "openai": "https://api.openai.com/v1"}

// keyUse routes the model that KIMI_MODEL_* describe. No setting changes its server.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	return manifest.RouteByVariable(survey, defaultURLs[survey.Env[providerType]])
}
