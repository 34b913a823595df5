package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// payerOf returns who pays at the provider id. It makes the same choices as [session.provider] and [session.useRoutes], and
// then as codex itself.
func payerOf(survey plugin.Survey, config userConfig, id string) plugin.Payer {
	if survey.Account {
		address := ""
		if slices.Contains(survey.Variables, endpointURL) {
			address = survey.Env[endpointURL]
		}
		for _, variable := range manifest.KeyVariables() {
			if slices.Contains(survey.Variables, variable) {
				return plugin.KeyIn(variable).At(manifest, address)
			}
		}
		if address != "" {
			return plugin.NoKey.At(manifest, address)
		}
	}
	if id != ownVendor {
		return providersPayer(survey, config, id)
	}
	payer := signInOf(survey, config)
	exported := survey.Set(manifest.KeyVariables()...)
	if survey.Account {
		return payer
	}
	// By itself the app server takes no key from a variable, so only one in the gateway counts.
	if len(exported) == 0 || survey.Direct || slices.Contains(survey.Named, exported[0]) {
		return payer.At(manifest, config.OpenAIURL)
	}
	key := plugin.KeyIn(exported[0]).At(manifest, exportedURL(survey, config))
	if payer.SignedOut {
		return key
	}
	if payer == inKeyring {
		return plugin.Payer{Words: payer.Words + " or else " + key.Words}
	}
	return payer.At(manifest, config.OpenAIURL)
}

func providersPayer(survey plugin.Survey, config userConfig, id string) plugin.Payer {
	provider := config.Providers[id]
	headers := survey.Set(slices.Sorted(maps.Values(provider.Headers))...)
	payer := plugin.NoKey
	switch {
	case provider.Key != "":
		payer = plugin.KeyIn(provider.Key)
	case provider.Token != "":
		payer = plugin.KeyIn("codex's config.toml")
	case provider.Helper != nil:
		payer.Words = "the key helper in codex's config.toml"
	case provider.SignsIn:
		payer = signInOf(survey, config)
	case len(headers) > 0:
		payer = plugin.KeyIn(strings.Join(headers, " and "))
	case len(provider.FixedHeaders) > 0 || provider.URL == "":
		payer.Words = "codex's provider " + id
	}
	return payer.At(manifest, provider.URL)
}

var inKeyring = plugin.Payer{Words: "codex's sign-in in the keyring"}

// signInOf returns the payer at codex's own provider.
func signInOf(survey plugin.Survey, config userConfig) plugin.Payer {
	var stored struct {
		Mode   string `json:"auth_mode"`
		Key    string `json:"OPENAI_API_KEY"`
		Tokens any
	}
	content, _ := plugin.ReadSettings(filepath.Join(survey.Home, "auth.json"))
	_ = json.Unmarshal(content, &stored) // codex cannot use such a file either
	switch {
	case survey.Env["OPENAI_FEDERATION_RULE_ID"] != "":
		return plugin.Payer{Words: "the workload identity in OPENAI_FEDERATION_RULE_ID"}
	case survey.Env["CODEX_ACCESS_TOKEN"] != "":
		return plugin.Payer{Words: "the ChatGPT token in CODEX_ACCESS_TOKEN"}
	case config.Store == "keyring", config.Store == "auto" && len(content) == 0:
		return inKeyring
	case stored.Key != "" && cmp.Or(stored.Mode, "apikey") == "apikey":
		return plugin.Payer{Words: "the API key that codex is signed in with"}
	case stored.Tokens != nil:
		return plugin.Payer{Words: "the ChatGPT subscription"}
	case strings.Trim(string(content), "{} \n") != "":
		return plugin.Payer{Words: "codex's sign-in"}
	}
	return plugin.Payer{SignedOut: true}
}
