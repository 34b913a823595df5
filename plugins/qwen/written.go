package main

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// routeWritten returns the routes of the keys in the user's settings.json and .env. It leaves out a key if something
// else could outrank it or its server, since the token would then go astray.
// So the key's file must name its one server, and no variable or other file may name a key or a server.
func routeWritten(survey plugin.Survey) (routes []plugin.Route) {
	const serverOrKey = `baseUrl|apiKey|envKey|OPENAI_(API_KEY|BASE_URL|API_BASE)`
	others := []string{systemFolder() + "/settings.json", systemFolder() + "/system-defaults.json"}
	for _, name := range []string{".qwen/settings.json", ".qwen/.env", ".env"} {
		others = append(others, filepath.Join(survey.Workdir, name))
	}
	if len(survey.Written) == 0 || survey.Account || len(survey.Set(openAIKey, openAIURL)) > 0 || plugin.SettingsMatch(serverOrKey, others...) {
		return nil
	}
	settings, dotenv := filepath.Join(survey.Home, "settings.json"), filepath.Join(survey.Home, ".env")
	if !plugin.SettingsMatch(serverOrKey, settings) {
		routes = survey.RouteWritten(openAIURL, func(key plugin.WrittenKey) bool { return key.Is(openAIKey) })
	}
	if !plugin.SettingsMatch(serverOrKey, dotenv) {
		if !plugin.SettingsMatch(`envKey|OPENAI_`, settings) {
			routes = append(routes, survey.RouteWritten("baseUrl", func(key plugin.WrittenKey) bool {
				return key.Is("security.auth.apiKey") && key.Beside["selectedType"] == "openai"
			})...)
		}
		routes = append(routes, routeProviders(survey, settings)...)
	}
	return markAlibabas(routes, spareKeys(survey))
}

// markAlibabas tells qwen which of the gateway's addresses is Alibaba's. It sends its cache marks only there, and turns cost much
// more without them. It can be told of one, so this drops any other route to Alibaba, and prefers one whose key is not spare.
func markAlibabas(routes []plugin.Route, spare []plugin.WrittenKey) []plugin.Route {
	isAlibabas := func(r plugin.Route) bool { return strings.Contains(r.URL, ".aliyuncs.com") }
	chosen := slices.IndexFunc(routes, func(r plugin.Route) bool {
		return isAlibabas(r) && !slices.ContainsFunc(spare, func(key plugin.WrittenKey) bool { return slices.Equal(key.Setting, r.Written[0].Setting) })
	})
	if chosen >= 0 {
		routes[chosen].Variable = alibabaURL
	}
	return slices.DeleteFunc(routes, func(r plugin.Route) bool { return isAlibabas(r) && r.Variable == "" })
}

// spareKeys returns the written keys and sign-ins that the turn's model does not use.
func spareKeys(survey plugin.Survey) []plugin.WrittenKey {
	api := survey.Settings["security.auth.selectedType"]
	var variables []string // from which the model takes its key
	for setting, id := range survey.Settings {
		model, isID := strings.CutSuffix(setting, ".id")
		if isID && strings.HasPrefix(model, "modelProviders.") && id == cmp.Or(survey.Model, survey.Settings["model.name"]) {
			variables = append(variables, survey.Settings[model+".envKey"])
		}
	}
	hasVariable := len(variables) > 0 && !slices.Contains(variables, "")
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool {
		switch {
		case key.In("oauth_creds.json"):
			return api != "qwen-oauth"
		case key.In(".env"), key.Is("env.*"):
			return hasVariable && !slices.Contains(variables, key.Setting[len(key.Setting)-1])
		case key.Is("security.auth.apiKey"):
			return hasVariable
		}
		return !slices.Contains([]string{"model", "modelProviders"}, key.Setting[0])
	})
}

// routeProviders returns the routes of the keys under env in a file of settings, which its modelProviders name.
func routeProviders(survey plugin.Survey, file string) (routes []plugin.Route) {
	for _, key := range survey.Written {
		if key.File != file || !key.Is("env.*") || len(survey.Set(key.Setting[1])) > 0 {
			continue
		}
		if server := onlyServer(file, key.Setting[1]); server != "" {
			routes = append(routes, plugin.Route{Name: "env." + key.Setting[1], URL: server, InFile: true, Written: []plugin.WrittenKey{key}})
		}
	}
	return routes
}

// onlyServer returns the server of the models whose key is in a variable. It returns "" if they have several, if
// the gateway does not speak their API, or if that server also takes another key.
func onlyServer(file, variable string) (server string) {
	var settings struct {
		ModelProviders map[string][]struct {
			EnvKey  string `json:"envKey"`
			BaseURL string `json:"baseUrl"`
		} `json:"modelProviders"`
	}
	text, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(text, &settings) != nil {
		return ""
	}
	var ofOthers []string
	for api, models := range settings.ModelProviders {
		for _, model := range models {
			switch {
			case model.EnvKey != variable:
				ofOthers = append(ofOthers, model.BaseURL)
			case api != "openai" && api != "anthropic", model.BaseURL == "", server != "" && server != model.BaseURL:
				return ""
			default:
				server = model.BaseURL
			}
		}
	}
	if slices.Contains(ofOthers, server) {
		return ""
	}
	return server
}
