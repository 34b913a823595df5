package main

import (
	"cmp"

	"hmz.local/sdk/plugin"
)

const searchURL = "DEEPSEEK_SEARCH_BASE_URL"

// keyUse routes the model and the web search, which have one key and two servers.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	files := survey.InHome("settings.yaml", ".credentials.yaml", "cordis.patch.yml")
	if plugin.SettingsMatch(`baseURL|_BASE_URL`, files...) { // that may be where the key goes
		return manifest.GoDirect()
	}
	use := manifest.RouteByVariable(survey, manifest.DefaultURL)
	if len(use.Routes) > 0 {
		address := cmp.Or(survey.Env[searchURL], manifest.DefaultURL+"/anthropic/v1")
		use.Routes = append(use.Routes, plugin.Route{Name: "search", URL: address, Keys: use.Routes[0].Keys, Variable: searchURL})
	}
	return use
}
