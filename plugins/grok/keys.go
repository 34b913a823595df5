package main

import "hmz.local/sdk/plugin"

// keyUse routes an exported key. A sign-in still outranks it, and goes to a server of its own.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	hasRival := manifest.CheckRivals(survey.Home) != nil || manifest.CheckRivals("/etc/grok") != nil
	if hasRival || len(survey.Set("GROK_CONFIG", "GROK_CONFIG_PATH", "GROK_MODELS_LIST_URL")) > 0 {
		return manifest.GoDirect()
	}
	use := manifest.RouteByVariable(survey, manifest.DefaultURL+"/v1")
	if address := survey.Env[modelsURL]; address != "" && len(use.Routes) > 0 {
		use.Routes = append(use.Routes, plugin.Route{Name: "models", URL: address, Keys: use.Routes[0].Keys, Variable: modelsURL})
	}
	return use
}
