package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

const planToken = "CLAUDE_CODE_OAUTH_TOKEN"

// payerOf returns who pays, in claude's own order: a cloud, keys, a token, and then its stored sign-in. A sign-in in a keychain
// cannot be seen.
func payerOf(survey plugin.Survey, settings userSettings, keychain bool) plugin.Payer {
	env := over(survey, settings.env)
	if on := switchedOn(env); len(on) > 0 {
		return plugin.Payer{Words: on[0].name + " with " + on[0].signIn(env).by}
	}
	sourceOf := func(variable string) string {
		if settings.env[variable] != "" {
			return variable + " of " + settings.source[variable]
		}
		return variable
	}
	// claude sends two key headers, and its apiKeyHelper fills each that no variable does.
	var keys []string
	for _, variable := range manifest.KeyVariables() {
		if env[variable] != "" {
			keys = append(keys, plugin.KeyIn(sourceOf(variable)).Words)
		}
	}
	if settings.helper != "" && len(keys) < len(manifest.Keys) {
		keys = append(keys, "the apiKeyHelper of "+settings.helper)
	}
	var payer plugin.Payer
	switch {
	case env["ANTHROPIC_UNIX_SOCKET"] != "":
		return plugin.Payer{Words: "whoever serves " + sourceOf("ANTHROPIC_UNIX_SOCKET")}
	case len(keys) > 0:
		payer.Words = strings.Join(keys, " and ")
	case env[planToken] != "":
		payer.Words = "the subscription in " + sourceOf(planToken)
	case env["ANTHROPIC_PROFILE"] != "":
		payer.Words = "the Anthropic profile " + env["ANTHROPIC_PROFILE"]
	case env["ANTHROPIC_FEDERATION_RULE_ID"] != "":
		payer.Words = "the workload identity in " + sourceOf("ANTHROPIC_FEDERATION_RULE_ID")
	default:
		payer = storedPayer(survey.Home, env, settings, keychain)
	}
	return payer.At(manifest, env[baseURL])
}

func storedPayer(home string, env map[string]string, settings userSettings, keychain bool) plugin.Payer {
	var stored struct {
		Plan struct {
			AccessToken string
			Scopes      []string
		} `json:"claudeAiOauth"`
	}
	readJSON(filepath.Join(home, ".credentials.json"), &stored)
	profiles := cmp.Or(env[configDir], filepath.Join(cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(env["HOME"], ".config")), "anthropic"))
	configs, _ := os.ReadDir(filepath.Join(profiles, "configs")) // there is seldom one
	switch {
	case stored.Plan.AccessToken != "" && slices.Contains(stored.Plan.Scopes, "user:inference"):
		return plugin.Payer{Words: "the Claude subscription"}
	case keychain:
		return plugin.Payer{Words: "claude's sign-in in the keychain"}
	case settings.state.ConsoleKey != "":
		return plugin.Payer{Words: "the Anthropic Console sign-in"}
	case len(configs) > 0:
		return plugin.Payer{Words: "the active Anthropic profile"}
	}
	return plugin.Payer{SignedOut: true}
}
