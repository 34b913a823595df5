package main

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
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
			p.options["baseURL"], p.options["apiKey"] = relay.URL, relay.Token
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
