package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

const (
	// ownServer names the route to the server that the user's claude would ask.
	ownServer     = "claude"
	customHeaders = "ANTHROPIC_CUSTOM_HEADERS"
	// assumeVendor has claude treat its base URL as Anthropic's, with the full context and every beta.
	assumeVendor = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"
)

// cloudKeys gives, for each switch to a provider that the gateway cannot stand in for, the variables that sign in there.
var cloudKeys = map[string][]string{
	"CLAUDE_CODE_USE_BEDROCK":                slices.Concat(plugin.AWSKeys, []string{"AWS_BEARER_TOKEN_BEDROCK"}),
	"CLAUDE_CODE_USE_MANTLE":                 slices.Concat(plugin.AWSKeys, []string{"AWS_BEARER_TOKEN_BEDROCK"}),
	"CLAUDE_CODE_USE_ANTHROPIC_AWS":          slices.Concat(plugin.AWSKeys, []string{"ANTHROPIC_AWS_API_KEY"}),
	"CLAUDE_CODE_USE_FOUNDRY":                {"ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "AZURE_CLIENT_SECRET"},
	"CLAUDE_CODE_USE_VERTEX":                 nil,
	"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": nil,
	"CLAUDE_CODE_USE_GATEWAY":                nil,
}

// networkVariables choose claude's way out.
var networkVariables = []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED"}

// keyUse leaves to claude the choice between a key and a sign-in. It gets a token in the
// key's own variable, and so chooses as it would with the key.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	fromSettings := map[string]string{}
	if !survey.Account {
		fromSettings = settingsEnv(survey)
	}
	env := maps.Clone(survey.Env)
	maps.Copy(env, fromSettings)

	var use plugin.KeyUse
	var keys []string
	for _, name := range survey.Set(manifest.KeyVariables()...) {
		if _, outranked := fromSettings[name]; outranked {
			use.Unused = append(use.Unused, name)
		} else {
			keys = append(keys, name)
		}
	}
	if needed, direct := goesDirect(env); direct {
		use.Held = slices.Concat(keys, needed, []string{customHeaders})
		return use
	}
	if len(keys) == 0 {
		return use
	}
	route := plugin.Route{Name: ownServer, URL: cmp.Or(env[baseURL], manifest.DefaultURL), Keys: keys, Variable: baseURL}
	if _, outranked := fromSettings[customHeaders]; !outranked {
		route.HeaderLines = customHeaders
	}
	use.Network = networkOf(fromSettings)
	if strings.TrimRight(route.URL, "/") == manifest.DefaultURL {
		route.Services = []string{"/api/"} // such as the organisation's settings and policy
		if len(use.Network) == 0 {         // the settings would outrank the gateway as a proxy
			route.CommandsSource = "CLAUDE_ENV_FILE"
		}
	}
	use.Routes = []plugin.Route{route}
	return use
}

// goesDirect reports whether claude must reach its model by itself, and what else it then signs in with.
func goesDirect(env map[string]string) (needed []string, direct bool) {
	for name, keys := range cloudKeys {
		if (plugin.Cloud{Switch: name}).On(func(name string) string { return env[name] }) {
			needed, direct = append(needed, keys...), true
		}
	}
	if env["CLAUDE_CODE_CLIENT_CERT"] != "" {
		return append(needed, "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"), true
	}
	return needed, direct || env["ANTHROPIC_UNIX_SOCKET"] != ""
}

func networkOf(env map[string]string) map[string]string {
	network := map[string]string{}
	for _, name := range networkVariables {
		for _, spelling := range []string{name, strings.ToLower(name)} { // the later wins
			if value, set := env[spelling]; set {
				network[name] = value
			}
		}
	}
	return network
}

// settingsEnv returns the variables that claude's files of settings lay over its environment.
func settingsEnv(survey plugin.Survey) map[string]string {
	state := filepath.Join(survey.Env["HOME"], ".claude.json")
	if survey.Env[manifest.Home.Env] != "" {
		state = filepath.Join(survey.Home, ".claude.json")
	}
	files := []string{ // the later wins
		state, filepath.Join(survey.Home, "settings.json"),
		filepath.Join(survey.Workdir, ".claude", "settings.json"), filepath.Join(survey.Workdir, ".claude", "settings.local.json"),
	}
	for _, managed := range []string{"/etc/claude-code", "/Library/Application Support/ClaudeCode"} {
		parts, _ := filepath.Glob(managed + "/managed-settings.d/*.json") // the pattern is good
		files = slices.Concat(files, []string{managed + "/managed-settings.json"}, parts)
	}
	env := map[string]string{}
	for _, file := range files {
		var settings struct{ Env map[string]any }
		content, _ := plugin.ReadSettings(file)
		_ = json.Unmarshal(content, &settings) // claude too goes on without a file that it cannot read
		for name, value := range settings.Env {
			env[name] = fmt.Sprint(value)
		}
	}
	return env
}

// gatewayEnv returns the variables that keep claude at the gateway's address, and
// have it ask for all that it would at the server behind that.
func gatewayEnv(spec plugin.Spec) map[string]string {
	env := map[string]string{}
	relay, relayed := spec.Routes[ownServer]
	if relayed {
		env[baseURL] = relay.URL
	}
	if manifest.AtVendor(relay) || manifest.AtVendor(spec.Endpoint) {
		env[assumeVendor] = "1"
	}
	return env
}
