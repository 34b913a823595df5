package main

import (
	"cmp"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin"
)

const (
	openAIKey    = "OPENAI_API_KEY"
	openAIURL    = "OPENAI_BASE_URL"
	alibabaURL   = "DASHSCOPE_PROXY_BASE_URL"
	anthropicKey = "ANTHROPIC_API_KEY"
	geminiKey    = "GEMINI_API_KEY"
	useVertex    = "GOOGLE_GENAI_USE_VERTEXAI"
	vertexRegion = "GOOGLE_CLOUD_LOCATION"
)

var ways = []plugin.Way{
	plan("coding-plan", "Alibaba Cloud's Coding Plan", "https://coding-intl.dashscope.aliyuncs.com/v1", "https://coding.dashscope.aliyuncs.com/v1"),
	plan("token-plan", "Alibaba Cloud's Token Plan",
		"https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1", "https://token-plan.cn-beijing.maas.aliyuncs.com/compatible-mode/v1"),
	{Name: "openai-gateway", Help: "another server of the Chat Completions API", Asks: []plugin.Ask{
		{Variable: openAIURL, Prompt: "The server's URL, with its /v1"}, plugin.AskKey(openAIKey), askModel("OPENAI_MODEL"),
	}},
	{Name: "anthropic-gateway", Help: "a server of Anthropic's Messages API", Asks: []plugin.Ask{
		{Variable: "ANTHROPIC_BASE_URL", Prompt: "The server's URL, without /v1"}, plugin.AskKey(anthropicKey), askModel("ANTHROPIC_MODEL"),
	}},
	{Name: "gemini-key", Help: "a key of the Gemini API", Asks: []plugin.Ask{plugin.AskKey(geminiKey), askModel("GEMINI_MODEL")}},
	{Name: "gemini-gateway", Help: "another server of the Gemini API", Asks: []plugin.Ask{
		{Variable: "GOOGLE_GEMINI_BASE_URL", Prompt: "The server's URL"}, plugin.AskKey(geminiKey), askModel("GEMINI_MODEL"),
	}},
	{Name: "vertex", Help: "Vertex AI, with gcloud's default credentials", Sets: map[string]string{useVertex: "true"}, Asks: []plugin.Ask{
		{Variable: "GOOGLE_CLOUD_PROJECT", Prompt: "Project"}, {Variable: vertexRegion, Prompt: "Region", Default: "us-central1"}, askModel("GOOGLE_MODEL"),
	}},
	{Name: "vertex-key", Help: "Vertex AI, with a key", Sets: map[string]string{useVertex: "true"}, Asks: []plugin.Ask{
		plugin.AskKey("GOOGLE_API_KEY"), askModel("GOOGLE_MODEL"),
	}},
}

func plan(name, help, url, urlInChina string) plugin.Way {
	return plugin.Way{Name: name, Help: help, Asks: []plugin.Ask{
		plugin.AskKey(openAIKey),
		{Variable: openAIURL, Prompt: "URL; in mainland China it is " + urlInChina, Default: url},
		{Variable: "OPENAI_MODEL", Prompt: "Model", Optional: true},
	}}
}

func askModel(variable string) plugin.Ask { return plugin.Ask{Variable: variable, Prompt: "Model"} }

// authType is qwen's name for the API of the account in force, or "" if it has no key.
func authType(spec plugin.Spec) string {
	switch {
	case spec.Endpoint.URL != "", spec.Sets(openAIKey):
		return "openai"
	case spec.Sets(anthropicKey):
		return "anthropic"
	case spec.Sets(useVertex):
		return "vertex-ai"
	case spec.Sets(geminiKey):
		return "gemini"
	}
	return ""
}

// servers are those that a variable moves, each with the variable of its key.
var servers = []struct{ key, url, fallback string }{
	{openAIKey, openAIURL, ""},
	{anthropicKey, "ANTHROPIC_BASE_URL", ""},
	{geminiKey, "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"},
}

// keyUse routes the keys whose servers no setting names.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	use := manifest.GoDirect()
	use.Routes, use.Spare = routeWritten(survey), spareKeys(survey)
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
