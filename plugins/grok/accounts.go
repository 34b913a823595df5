package main

import "hmz.local/sdk/plugin"

const (
	apiKey    = "XAI_API_KEY"
	apiURL    = "GROK_XAI_API_BASE_URL"
	modelsURL = "GROK_MODELS_BASE_URL"
)

var askKey = plugin.AskKey(apiKey)

var ways = []plugin.Way{
	{Name: "login", Help: "sign in with a browser", Login: []string{"login"}},
	{Name: "device", Help: "sign in with a code, on another device", Login: []string{"login", "--device-auth"}},
	{Name: "oidc", Help: "sign in at your organisation's identity provider", Login: []string{"login"}, Asks: []plugin.Ask{
		{Variable: "GROK_OIDC_ISSUER", Prompt: "The issuer's URL"},
		{Variable: "GROK_OIDC_CLIENT_ID", Prompt: "Client id"},
	}},
	{Name: "provider-command", Help: "a command that prints a token", Login: []string{"login"}, Asks: []plugin.Ask{
		{Variable: "GROK_AUTH_PROVIDER_COMMAND", Prompt: "Command"},
	}},
	{Name: "key", Help: "a key from console.x.ai", Asks: []plugin.Ask{askKey}},
	{Name: "openai-gateway", Help: "another server of the Chat Completions API", Asks: []plugin.Ask{
		{Variable: apiURL, Prompt: "The server's URL, with its /v1"}, askKey,
	}},
}

// rivals are the settings that name a server or a key. They outrank grok's
// variables, and its overlay GROK_CONFIG may not hold them.
func rivals() (all []plugin.Rival) {
	const key = `(?m)^[^#\n]*\b`
	for _, file := range []string{"config.toml", "managed_config.toml", "requirements.toml"} {
		all = append(all, plugin.Rival{
			File: file, Setting: "a server under [endpoints]",
			Pattern: key + `(models_base_url|models_list_url|models_endpoint|xai_api_base_url)["']?\s*=`,
		}, plugin.Rival{
			File: file, Setting: "a model's own base_url, api_key, env_key or auth_provider",
			Pattern: key + `(base_url|api_base_url|api_key|env_key|auth_provider)["']?\s*=`,
		})
	}
	return all
}

// keyUse routes a model's own key in the settings, or else an exported key. A sign-in still outranks that, and goes to a server of its own.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	hasRival := manifest.CheckRivals(survey.Home) != nil || manifest.CheckRivals("/etc/grok") != nil
	if hasRival || len(survey.Set("GROK_CONFIG", "GROK_CONFIG_PATH", "GROK_MODELS_LIST_URL")) > 0 {
		use := manifest.GoDirect()
		// The gateway keeps a model's written api_key only if that model has a base_url. This was not tried on a real grok.
		use.Routes = survey.RouteWritten("base_url", func(key plugin.WrittenKey) bool { return key.Is("model.*.api_key") })
		return use
	}
	use := manifest.RouteByVariable(survey, manifest.DefaultURL+"/v1")
	if address := survey.Env[modelsURL]; address != "" && len(use.Routes) > 0 {
		use.Routes = append(use.Routes, plugin.Route{Name: "models", URL: address, Keys: use.Routes[0].Keys, Variable: modelsURL})
	}
	return use
}
