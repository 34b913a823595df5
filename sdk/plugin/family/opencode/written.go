package opencode

import (
	"cmp"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// packages are those whose APIs the gateway speaks.
var packages = []string{"@ai-sdk/openai-compatible", "@ai-sdk/openai", "@ai-sdk/anthropic", "@ai-sdk/google"}

// catalogued are the servers of more providers than [plugin.Vendors] has, as opencode's own catalogue gives them.
var catalogued = map[string]string{
	"minimax":         "https://api.minimax.io/anthropic/v1",
	"moonshotai":      "https://api.moonshot.ai/v1",
	"zai":             "https://api.z.ai/api/paas/v4",
	"zai-coding-plan": "https://api.z.ai/api/coding/paas/v4",
}

// providerOf returns the provider that a written key is for, or "".
func providerOf(key plugin.WrittenKey) string {
	switch {
	case key.In("auth.json"):
		return key.Setting[0]
	case key.Setting[0] == "provider" && len(key.Setting) > 1:
		return key.Setting[1]
	}
	return ""
}

// routeWritten returns the routes of the keys in the user's settings, and of those that `auth login` has stored.
// The gateway keeps the key of a known vendor unless a project's settings name a server, and that of a provider which has a
// baseURL and one of the packages.
func (c CLI) routeWritten(survey plugin.Survey) []plugin.Route {
	isSetting := func(key plugin.WrittenKey) bool { return key.Is("provider.*.options.apiKey") && !survey.Account }
	routes := survey.RouteWritten("baseURL", func(key plugin.WrittenKey) bool { return isSetting(key) && isSpoken(survey, providerOf(key)) })
	if !survey.Account && c.namesServer(survey, false) { // the routes below would outrank that server
		return routes
	}
	for _, key := range survey.Written {
		isStored := key.In("auth.json") && key.Is("*.key") && key.Beside["type"] == "api"
		name := providerOf(key)
		server := serverOf(survey, name)
		if !isStored && (!isSetting(key) || key.Beside["baseURL"] != "") || server == "" || !isSpoken(survey, name) {
			continue
		}
		i := slices.IndexFunc(routes, func(r plugin.Route) bool {
			return r.Name == name || r.InFile && r.URL == server && providerOf(r.Written[0]) == name
		})
		if i < 0 {
			i = len(routes)
			routes = append(routes, plugin.Route{Name: name, URL: server})
		}
		routes[i].Written = append(routes[i].Written, key)
	}
	return routes
}

// isSpoken reports whether the gateway speaks the API of a provider.
func isSpoken(survey plugin.Survey, name string) bool {
	if npm := survey.Settings["provider."+name+".npm"]; npm != "" {
		return slices.Contains(packages, npm)
	}
	return usualServer(survey, name) != ""
}

// serverOf returns the server to which the CLI sends a provider's key, or "" if hmz cannot tell.
func serverOf(survey plugin.Survey, name string) string {
	if survey.Account { // the CLI then reads none of the user's settings
		return usualServer(survey, name)
	}
	server := cmp.Or(survey.Settings["provider."+name+".options.baseURL"], survey.Settings["provider."+name+".api"], usualServer(survey, name))
	if strings.Contains(server, "{") { // only the CLI can fill that in
		return ""
	}
	return server
}

func usualServer(survey plugin.Survey, name string) string {
	for _, vendor := range plugin.Vendors() {
		if vendor.Name == name && (name == "anthropic" || name == "openai") { // the CLI itself reads the variables of these two
			return cmp.Or(survey.Env[vendor.Moved], vendor.URL)
		} else if vendor.Name == name {
			return vendor.URL
		}
	}
	return catalogued[name]
}

// spareKeys returns the written keys that are not for the provider of the turn's model.
func spareKeys(survey plugin.Survey) []plugin.WrittenKey {
	chosen, _, isNamed := strings.Cut(cmp.Or(survey.Model, survey.Settings["model"]), "/")
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool {
		return providerOf(key) == "" || isNamed && providerOf(key) != chosen || survey.Account && !key.In("auth.json")
	})
}
