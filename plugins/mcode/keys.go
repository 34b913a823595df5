package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// mcode takes a key from a variable only where config.yaml has such a reference for its whole value.
var reference = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// regionServers are where minimax_api goes without a baseURL, by MAVIS_REGION.
var regionServers = map[string]string{"en": globalURL, "cn": chinaURL}

// keyUse routes the keys that config.yaml refers to, and withholds MiniMax's if nothing does.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	config, err := readConfig(survey.Home)
	if err != nil { // mcode says what it makes of such a file
		return manifest.GoDirect()
	}
	var use plugin.KeyUse
	for _, p := range providersOf(config) {
		// apiKeys is a list, among which mcode rotates.
		keys := survey.Set(referencesIn(fmt.Sprint(p.options["apiKey"], p.options["apiKeys"]))...)
		server := p.server(survey)
		switch {
		case len(keys) == 0:
		case server == "" || p.options["apiKeys"] != nil:
			use.Held = append(use.Held, keys...)
		default:
			use.Routes = append(use.Routes, plugin.Route{Name: p.name, URL: server, Keys: keys})
		}
	}
	// A variable cannot hold a token for one provider and the key for another.
	use.Routes = slices.DeleteFunc(use.Routes, func(r plugin.Route) bool { return slices.Contains(use.Held, r.Keys[0]) })
	settings := survey.InHome("config.yaml", "mcp.json", "mcp/mcp.json")
	for _, name := range survey.Set(keyVariable, "MINIMAX_CN_API_KEY", "MCODE_PROVIDER_API_KEY") {
		isWanted := slices.Contains(survey.Named, name) || plugin.SettingsMatch(`\$\{`+name+`\b`, settings...)
		if isWanted {
			use.Held = append(use.Held, name)
		} else {
			use.Unused = append(use.Unused, name)
		}
	}
	return use
}

func referencesIn(value string) (names []string) {
	for _, match := range reference.FindAllStringSubmatch(value, -1) {
		names = append(names, match[1])
	}
	return names
}

// server returns the base to which mcode adds its paths, or "" if hmz cannot tell.
func (p provider) server(survey plugin.Survey) string {
	base := strings.TrimRight(text(p.options["baseURL"]), "/")
	if base == "" && p.name == vendorSection {
		return regionServers[survey.Env["MAVIS_REGION"]] // else mcode goes by its last sign-in, or the time zone
	}
	switch p.api {
	case "", "anthropic-messages":
		return strings.TrimSuffix(strings.TrimSuffix(base, "/messages"), "/v1")
	case "openai-completions", "openai-responses":
		return strings.TrimSuffix(strings.TrimSuffix(base, "/chat/completions"), "/responses")
	}
	return ""
}
