package main

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"hmz.local/sdk/plugin"
)

// These are the names of the routes that keyUse returns.
const (
	// exportedKey is the route of an exported OpenAI key. It is used only while codex is signed out.
	exportedKey = "exported key"
	// ownProvider, followed by a provider's id, is the route of the provider that config.toml chooses.
	ownProvider = "provider "
)

// ownVendor is the id of the provider that codex uses by default.
const ownVendor = "openai"

// userConfig is what config.toml says of where the model is.
type userConfig struct {
	Provider  string `toml:"model_provider"`
	OpenAIURL string `toml:"openai_base_url"`
	Profile   string `toml:"profile"`
	Profiles  map[string]struct {
		Provider string `toml:"model_provider"`
	} `toml:"profiles"`
	Providers map[string]providerConfig `toml:"model_providers"`
	Store     string                    `toml:"cli_auth_credentials_store"`
}

type providerConfig struct {
	URL          string                           `toml:"base_url"`
	Key          string                           `toml:"env_key"`
	Headers      map[string]string                `toml:"env_http_headers"`
	FixedHeaders map[string]string                `toml:"http_headers"`
	Token        string                           `toml:"experimental_bearer_token"`
	Helper       any                              `toml:"auth"`
	SignsIn      bool                             `toml:"requires_openai_auth"`
	AWS          struct{ Region, Profile string } `toml:"aws"`
}

func readConfig(home string) (config userConfig) {
	for _, file := range []string{"/etc/codex/config.toml", filepath.Join(home, "config.toml"), "/etc/codex/managed_config.toml"} {
		content, _ := plugin.ReadSettings(file)
		_ = toml.Unmarshal(content, &config) // codex will say what is wrong with it
	}
	return config
}

// keyUse says who pays, and which keys the gateway can keep, for the provider that codex would choose.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	config := readConfig(survey.Home)
	id := cmp.Or(config.Profiles[config.Profile].Provider, config.Provider, ownVendor)
	if survey.Account {
		id = accountsProvider(survey.Args)
	}
	if bedrockHosts[id] != "" {
		return bedrockUse(survey, config.Providers[id], id)
	}
	use := routeKeys(survey, config, id)
	use.Payer = payerOf(survey, config, id)
	return use
}

// accountsProvider returns the provider that an account's arguments choose.
func accountsProvider(args []string) string {
	id := ownVendor
	for _, arg := range args {
		if value, chooses := strings.CutPrefix(arg, "model_provider="); chooses {
			id = strings.Trim(value, `"'`)
		}
	}
	return id
}

// exportedURL is where an exported key goes.
func exportedURL(survey plugin.Survey, config userConfig) string {
	address := cmp.Or(survey.Env[endpointURL], config.OpenAIURL, survey.Env["OPENAI_BASE_URL"], survey.Env["OPENAI_API_BASE"], manifest.DefaultURL)
	return strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1") + "/v1"
}

func routeKeys(survey plugin.Survey, config userConfig, id string) plugin.KeyUse {
	if survey.Account {
		return plugin.KeyUse{Held: survey.Variables}
	}
	exported := survey.Set(manifest.KeyVariables()...)
	if id == ownVendor && len(exported) > 0 {
		return plugin.KeyUse{Routes: []plugin.Route{{Name: exportedKey, URL: exportedURL(survey, config), Keys: exported[:1]}}, Unused: exported[1:]}
	}
	provider := config.Providers[id]
	route := plugin.Route{Name: ownProvider + id, URL: cmp.Or(provider.URL, manifest.DefaultURL+"/v1"), Keys: survey.Set(provider.Key), Headers: provider.Headers}
	used := survey.Set(slices.AppendSeq(slices.Clone(route.Keys), maps.Values(route.Headers))...)
	use := plugin.KeyUse{Unused: slices.DeleteFunc(exported, func(name string) bool { return slices.Contains(used, name) })}
	if strings.Contains(id, ".") { // no override can name such a provider
		use.Held = used
	} else if len(used) > 0 {
		use.Routes = []plugin.Route{route}
	}
	return use
}

// useRoutes points a thread at the gateway, if that keeps a key from the user's own setup.
func (s *session) useRoutes(params object, version string) error {
	config := params["config"].(object)
	for name, relay := range s.spec.Routes {
		if id, isOwn := strings.CutPrefix(name, ownProvider); isOwn {
			config["model_providers."+id+".base_url"] = relay.URL
		}
	}
	relay, exported := s.spec.Routes[exportedKey]
	if !exported {
		return nil
	}
	var read struct{ Account any }
	if err := s.call("account/read", object{}, &read); err != nil {
		return err
	}
	if read.Account != nil {
		return nil // the sign-in pays, as it does without hmz
	}
	provider := providerAt(relay.URL, endpointKey)
	if manifest.AtVendor(relay) {
		maps.Copy(provider, openAI(version))
	}
	params["modelProvider"] = endpointProvider
	config["model_providers."+endpointProvider] = provider
	return nil
}

// gatewayToken returns the value for endpointKey, or "".
func gatewayToken(spec plugin.Spec) string {
	return cmp.Or(spec.Endpoint.Token, spec.Routes[exportedKey].Token)
}
