package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

type object = map[string]any

// The sections of config.yaml that name a server and its key.
const (
	vendorSection = "minimax_api"
	customSection = "custom_provider"
)

// readConfig returns the config.yaml in a home, which need not have one.
func readConfig(home string) (object, error) {
	file := filepath.Join(home, "config.yaml")
	content, err := plugin.ReadSettings(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, failure.New(failure.Failed, "cannot read %s: %v; mend that file", file, err)
	}
	var config object
	if yaml.Unmarshal(content, &config) != nil { // the parser's words could quote a key
		return nil, failure.New(failure.Failed, "%s is not a YAML mapping; mend that file", file)
	}
	if config == nil {
		config = object{}
	}
	return config, nil
}

// configArgs leads mcode to an account's key or to the gateway. No variable or flag names its server,
// and --config replaces its whole file, so it gets a changed copy of that.
func configArgs(ctx context.Context, host plugin.Host, spec plugin.Spec) ([]string, error) {
	holdsKey := slices.Contains(spec.Variables, keyVariable)
	if spec.Endpoint.URL == "" && len(spec.Routes) == 0 && !holdsKey {
		return nil, nil
	}
	config, err := readConfig(spec.Home)
	if err != nil {
		return nil, err
	}
	switch {
	case spec.Endpoint.URL != "":
		useOnly(config, spec.Endpoint.URL, spec.Endpoint.Token)
	case holdsKey && slices.Contains(spec.Variables, urlVariable):
		return nil, failure.New(failure.Unsupported, "mcode reaches the server in %s only through the gateway; use an account that does not go direct", urlVariable)
	case holdsKey:
		useOnly(config, manifest.DefaultURL, "${"+keyVariable+"}")
	}
	for _, p := range providersOf(config) {
		if relay, routed := spec.Routes[p.name]; routed {
			p.options["baseURL"] = relay.URL // the host puts a token in the place of each key
		}
	}
	content, err := yaml.Marshal(config)
	if err != nil {
		return nil, err
	}
	file, err := host.WriteScratch(ctx, "config.yaml", content)
	return []string{"--config", file}, err
}

// useOnly leaves one server in a configuration, so that no other can outrank an account's.
func useOnly(config object, server, key string) {
	config[vendorSection] = object{"baseURL": server, "apiKey": key}
	config["minimaxModelSource"] = "minimax_api_key"
	delete(config, customSection)
	if strings.HasPrefix(text(config["defaultModel"]), customSection) {
		delete(config, "defaultModel")
	}
}

// A provider is a server in config.yaml.
type provider struct {
	name, api string
	options   object // the configuration's own, with baseURL and apiKey
}

func providersOf(config object) (providers []provider) {
	if options, ok := config[vendorSection].(object); ok {
		providers = append(providers, provider{name: vendorSection, options: options})
	}
	custom, _ := config[customSection].(object)
	for id, entry := range custom {
		fields, _ := entry.(object)
		if options, ok := fields["options"].(object); ok {
			providers = append(providers, provider{name: customSection + ":" + id, api: text(fields["api"]), options: options})
		}
	}
	slices.SortFunc(providers, func(a, b provider) int { return strings.Compare(a.name, b.name) })
	return providers
}

// text returns "" for a value that is no string.
func text(value any) string {
	s, _ := value.(string)
	return strings.TrimSpace(s)
}

// mcode takes a key from a variable only where config.yaml has such a reference for its whole value.
var reference = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// regionServers are where minimax_api goes without a baseURL, by MAVIS_REGION.
var regionServers = map[string]string{"en": globalURL, "cn": chinaURL}

// keyUse routes the keys that config.yaml has or refers to, and withholds MiniMax's if nothing does.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	config, err := readConfig(survey.Home)
	if err != nil { // mcode says what it makes of such a file
		return manifest.GoDirect()
	}
	use := plugin.KeyUse{Spare: spareKeys(survey)}
	for _, p := range providersOf(config) {
		// apiKeys is a list, among which mcode rotates.
		keys := survey.Set(referencesIn(fmt.Sprint(p.options["apiKey"], p.options["apiKeys"]))...)
		server := p.server(survey)
		switch {
		case len(keys) == 0:
			use.Routes = append(use.Routes, p.writtenRoutes(survey)...)
		case server == "":
			use.Held = append(use.Held, keys...)
		default:
			use.Routes = append(use.Routes, plugin.Route{Name: p.name, URL: server, Keys: keys, Written: p.writtenKeys(survey)})
		}
	}
	// A variable cannot hold a token for one provider and the key for another.
	use.Routes = slices.DeleteFunc(use.Routes, func(r plugin.Route) bool { return len(r.Keys) > 0 && slices.Contains(use.Held, r.Keys[0]) })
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

// spareKeys returns the written keys and sign-ins that are not for the provider of the turn's model.
func spareKeys(survey plugin.Survey) []plugin.WrittenKey {
	chosen, _, _ := strings.Cut(cmp.Or(survey.Model, survey.Settings["defaultModel"]), "/")
	isMiniMax := chosen == "" || chosen == "minimax"
	usesKey := chosen == vendorSection || isMiniMax && (survey.Settings["minimaxModelSource"] == "minimax_api_key" || survey.Env[keyVariable] != "" && survey.Account)
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool {
		switch {
		case key.In("codex-auth.json"):
			return !strings.Contains(chosen, "codex")
		case !key.In("config.yaml"):
			return !isMiniMax || usesKey
		case key.Setting[0] == vendorSection:
			return !usesKey
		case key.Setting[0] == customSection && len(key.Setting) > 1:
			return chosen != customSection+":"+key.Setting[1]
		}
		return key.Setting[0] != "provider" || len(key.Setting) < 2 || key.Setting[1] != cmp.Or(chosen, "minimax") || usesKey
	})
}

// writtenKeys returns the provider's apiKey, and those in its apiKeys.
func (p provider) writtenKeys(survey plugin.Survey) []plugin.WrittenKey {
	options := []string{vendorSection}
	if id, isCustom := strings.CutPrefix(p.name, customSection+":"); isCustom {
		options = []string{customSection, id, "options"}
	}
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool {
		depth := len(options)
		return len(key.Setting) > depth && slices.Equal(key.Setting[:depth], options) && strings.HasPrefix(key.Setting[depth], "apiKey")
	})
}

// writtenRoutes returns the route of the keys that are written out for the provider, if the gateway can stand in for its server.
// A custom provider needs a baseURL for that.
func (p provider) writtenRoutes(survey plugin.Survey) []plugin.Route {
	server := p.server(survey)
	if server == "" && p.name == vendorSection {
		server = regionServers[usualRegion(survey.Home)]
	}
	keys := p.writtenKeys(survey)
	if len(keys) == 0 || server == "" {
		return nil
	}
	return []plugin.Route{{Name: p.name, URL: server, Written: keys}}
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
	case "google-generative-ai":
		return base
	}
	return ""
}
