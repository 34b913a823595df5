package main

import (
	"cmp"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin"
)

// servers are those that a variable moves, each with the variable of its key.
var servers = []struct{ key, url, fallback string }{
	{openAIKey, openAIURL, ""},
	{anthropicKey, "ANTHROPIC_BASE_URL", ""},
	{geminiKey, "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"},
}

// keyUse routes the keys whose servers no setting names.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	use := manifest.GoDirect()
	files := append(survey.InHome("settings.json", ".env"), systemFolder()+"/settings.json", systemFolder()+"/system-defaults.json")
	for _, name := range []string{".qwen/settings.json", ".qwen/.env", ".env"} {
		files = append(files, filepath.Join(survey.Workdir, name))
	}
	if survey.Env[useVertex] != "" || !survey.Account && plugin.SettingsMatch(`"baseUrl"|"envKey"|GEMINI_BASE_URL`, files...) {
		return use
	}
	for _, server := range servers {
		route := plugin.Route{Name: server.key, URL: cmp.Or(survey.Env[server.url], server.fallback), Keys: survey.Set(server.key), Variable: server.url}
		if route.URL != "" && len(route.Keys) > 0 {
			use.Routes = append(use.Routes, route)
		}
	}
	return use
}

// alibabasBase returns the base URL that qwen is given, if one of Alibaba's servers is behind it.
// qwen sends its cache marks and other extras only to a server that it knows for one of those.
func alibabasBase(spec plugin.Spec) string {
	base := spec.Routes[openAIKey]
	if spec.Endpoint.URL != "" {
		base = spec.Endpoint
		base.URL += "/v1"
	}
	if !strings.HasSuffix(base.Host, ".aliyuncs.com") {
		return ""
	}
	return base.URL
}
