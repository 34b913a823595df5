package main

import (
	"cmp"
	"encoding/json"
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

const bedrock = "amazon-bedrock"

// bedrockHosts gives the server for each of codex's providers at Amazon.
var bedrockHosts = map[string]string{
	bedrock:                  "bedrock-mantle.{region}.api.aws",
	"amazon-bedrock-runtime": "bedrock-runtime.{region}.amazonaws.com",
}

// bedrockUse lets codex hold its AWS keys, since the gateway cannot sign requests for Amazon. The region and the profile in
// config.toml outrank the variables.
func bedrockUse(survey plugin.Survey, provider providerConfig, id string) plugin.KeyUse {
	env := maps.Clone(survey.Env)
	env["AWS_REGION"] = cmp.Or(provider.AWS.Region, env["AWS_REGION"])
	env["AWS_PROFILE"] = cmp.Or(provider.AWS.Profile, env["AWS_PROFILE"])
	aws := plugin.ReadAWS(env)
	use := plugin.KeyUse{
		Held:   slices.Concat(plugin.AWSKeys, []string{plugin.BedrockKey}, survey.Variables),
		Unused: survey.Set(manifest.KeyVariables()...),
		Payer:  plugin.Payer{Words: "Amazon Bedrock with " + aws.By},
		Reach:  aws.Reach,
	}
	use.Reach.Add(plugin.Reach{Hosts: plugin.InRegion(aws.Region, bedrockHosts[id])})
	use.Reach.Add(plugin.ReachOf(provider.URL))
	return use
}

// payerOf returns who pays at the provider id. It makes the same choices as [session.provider] and [session.useRoutes], and
// then as codex itself.
func payerOf(survey plugin.Survey, config userConfig, id string) plugin.Payer {
	if survey.Account {
		address := ""
		if slices.Contains(survey.Variables, endpointURL) {
			address = survey.Env[endpointURL]
		}
		for _, variable := range manifest.KeyVariables() {
			if slices.Contains(survey.Variables, variable) {
				return plugin.KeyIn(variable).At(manifest, address)
			}
		}
		if address != "" {
			return plugin.NoKey.At(manifest, address)
		}
	}
	if id != ownVendor {
		return providersPayer(survey, config, id)
	}
	payer := signInOf(survey, config)
	exported := survey.Set(manifest.KeyVariables()...)
	if survey.Account {
		return payer
	}
	// By itself the app server takes no key from a variable, so only one in the gateway counts.
	if len(exported) == 0 || survey.Direct || slices.Contains(survey.Named, exported[0]) {
		return payer.At(manifest, config.OpenAIURL)
	}
	key := plugin.KeyIn(exported[0]).At(manifest, exportedURL(survey, config))
	if payer.SignedOut {
		return key
	}
	if payer == inKeyring {
		return plugin.Payer{Words: payer.Words + " or else " + key.Words}
	}
	return payer.At(manifest, config.OpenAIURL)
}

func providersPayer(survey plugin.Survey, config userConfig, id string) plugin.Payer {
	provider := config.Providers[id]
	headers := survey.Set(slices.Sorted(maps.Values(provider.Headers))...)
	payer := plugin.NoKey
	switch {
	case provider.Key != "":
		payer = plugin.KeyIn(provider.Key)
	case provider.Token != "":
		payer = plugin.KeyIn("codex's config.toml")
	case provider.Helper != nil:
		payer.Words = "the key helper in codex's config.toml"
	case provider.SignsIn:
		payer = signInOf(survey, config)
	case len(headers) > 0:
		payer = plugin.KeyIn(strings.Join(headers, " and "))
	case len(provider.FixedHeaders) > 0 || provider.URL == "":
		payer.Words = "codex's provider " + id
	}
	return payer.At(manifest, provider.URL)
}

var inKeyring = plugin.Payer{Words: "codex's sign-in in the keyring"}

// signInOf returns the payer at codex's own provider.
func signInOf(survey plugin.Survey, config userConfig) plugin.Payer {
	var stored struct {
		Mode   string `json:"auth_mode"`
		Key    string `json:"OPENAI_API_KEY"`
		Tokens any
	}
	content, _ := plugin.ReadSettings(filepath.Join(survey.Home, "auth.json"))
	_ = json.Unmarshal(content, &stored) // codex cannot use such a file either
	switch {
	case survey.Env["OPENAI_FEDERATION_RULE_ID"] != "":
		return plugin.Payer{Words: "the workload identity in OPENAI_FEDERATION_RULE_ID"}
	case survey.Env["CODEX_ACCESS_TOKEN"] != "":
		return plugin.Payer{Words: "the ChatGPT token in CODEX_ACCESS_TOKEN"}
	case config.Store == "keyring", config.Store == "auto" && len(content) == 0:
		return inKeyring
	case stored.Key != "" && cmp.Or(stored.Mode, "apikey") == "apikey":
		return plugin.Payer{Words: "the API key that codex is signed in with"}
	case stored.Tokens != nil:
		return plugin.Payer{Words: "the ChatGPT subscription"}
	case strings.Trim(string(content), "{} \n") != "":
		return plugin.Payer{Words: "codex's sign-in"}
	}
	return plugin.Payer{SignedOut: true}
}
