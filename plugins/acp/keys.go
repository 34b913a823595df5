package main

import (
	"cmp"
	"slices"

	"hmz.local/sdk/plugin"
)

// keyUse routes the keys of the presets that take a server from a variable.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	switch survey.Name {
	case gemini.Name:
		return geminiKeys(survey)
	case copilot.Name:
		return copilotKeys(survey)
	}
	preset, _ := manifest.Preset(survey.Name) // an added CLI has no keys that hmz knows of
	return preset.GoDirect()
}

func geminiKeys(survey plugin.Survey) plugin.KeyUse {
	const address = "GOOGLE_GEMINI_BASE_URL"
	use := gemini.GoDirect()
	signsIn := plugin.SettingsMatch(`"selected(Auth)?Type"\s*:\s*"(oauth|vertex|compute|cloud)|`+address, survey.InHome("settings.json", ".env")...)
	keys := survey.Set("GEMINI_API_KEY")
	if signsIn || len(keys) == 0 || len(survey.Set("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA")) > 0 {
		return use
	}
	server := cmp.Or(survey.Env[address], "https://generativelanguage.googleapis.com")
	use.Routes = []plugin.Route{{Name: gemini.Name, URL: server, Keys: keys, Variable: address}}
	use.Unused = survey.Set("GOOGLE_API_KEY")
	return use
}

// gitHubTokens are those that copilot signs in with. The first that is set wins.
var gitHubTokens = []string{"COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"}

// copilotKeys routes the key of a provider of the user's own. GitHub's API is none that the gateway knows.
func copilotKeys(survey plugin.Survey) plugin.KeyUse {
	const address = "COPILOT_PROVIDER_BASE_URL"
	use := copilot.GoDirect()
	use.Unused = survey.Set(gitHubTokens...)
	if survey.Env[address] == "" && len(use.Unused) > 0 {
		use.Unused = use.Unused[1:]
	}
	use.Held = slices.DeleteFunc(use.Held, func(name string) bool { return slices.Contains(use.Unused, name) })
	keys := survey.Set("COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")
	if survey.Env[address] != "" && len(keys) > 0 && survey.Env["COPILOT_PROVIDER_TRANSPORT"] != "websockets" {
		use.Routes = []plugin.Route{{Name: copilot.Name, URL: survey.Env[address], Keys: keys, Variable: address}}
	}
	return use
}
