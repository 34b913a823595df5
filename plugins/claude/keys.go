package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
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

// networkVariables choose claude's way out.
var networkVariables = []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED"}

// keyUse says who pays, and what the gateway and the fence must do for that.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	settings := readSettings(survey)
	fromSettings := settings.env
	if survey.Account {
		fromSettings = nil
	}
	use := routeKeys(survey, fromSettings)
	use.Payer = payerOf(survey, settings, runtime.GOOS == "darwin")
	use.Reach, use.Notes = openClouds(survey, settings)
	if !slices.Contains(survey.Variables, apiKey) { // a key that is given to this CLI by name is meant for it
		use.Declined = map[string][]string{apiKey: settings.declined()}
	}
	// In print mode claude would spend a declined key. The host can withhold one from the environment, but not one in a settings
	// file, so that is refused.
	isDeclined := func(ending string) bool { return strings.HasSuffix(strings.TrimSpace(settings.env[apiKey]), ending) }
	if slices.ContainsFunc(settings.declined(), isDeclined) && len(switchedOn(over(survey, settings.env))) == 0 {
		use.Refusal = fmt.Sprintf("claude would spend the %s of %s, which you have declined in claude; take it out of that file, or accept it in claude's /config", apiKey, settings.source[apiKey])
	}
	return use
}

// routeKeys puts the exported keys behind the gateway. claude gets a token in each key's own variable, so it chooses between a
// key and a sign-in as it would without hmz.
func routeKeys(survey plugin.Survey, fromSettings map[string]string) plugin.KeyUse {
	env := over(survey, fromSettings)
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
	for _, p := range switchedOn(env) {
		needed = append(needed, p.keys...)
		direct = true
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

// gatewayEnv returns the variables that point claude at the gateway. If Anthropic is behind it, claude is told so, and keeps
// its full context and features.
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
