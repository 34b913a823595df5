package main

import (
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

const configDir = "ANTHROPIC_CONFIG_DIR"

// tiers are the models that claude picks by itself, for sub-agents and side requests.
var tiers = []string{
	"ANTHROPIC_DEFAULT_FABLE_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL",
}

// route returns the variables that hold claude to an account or an endpoint.
// They empty whatever else would choose a provider, or send another key along.
func route(spec plugin.Spec) map[string]string {
	env := map[string]string{}
	for _, name := range manifest.Hush().Hushed {
		isClaudes := strings.HasPrefix(name, "ANTHROPIC_") || strings.HasPrefix(name, "CLAUDE_")
		outranksEndpoint := spec.Endpoint.URL != "" && (name == apiKey || strings.HasPrefix(name, "CLAUDE_CODE_USE_"))
		if isClaudes && name != configDir && !spec.Sets(name) || outranksEndpoint {
			env[name] = ""
		}
	}
	if spec.Endpoint.URL != "" {
		env[baseURL] = spec.Endpoint.URL
		env[authToken] = spec.Endpoint.Token
		// With a bearer token for another server, claude keeps to 400,000 tokens of its context.
		if spec.Endpoint.APIKey || manifest.AtVendor(spec.Endpoint) {
			env[apiKey] = spec.Endpoint.Token
			env[authToken] = ""
		}
	}
	if usesKey(spec) && isForeign(spec.Model) { // such a server may have none of Anthropic's models
		for _, tier := range tiers {
			if !spec.Sets(tier) {
				env[tier] = spec.Model
			}
		}
	}
	return env
}

func usesKey(spec plugin.Spec) bool {
	return spec.Endpoint.URL != "" || spec.Sets(apiKey) || spec.Sets(authToken)
}

func isForeign(model string) bool {
	return model != "" && !slices.ContainsFunc([]string{"claude", "fable", "opus", "sonnet", "haiku", "default", "best"},
		func(word string) bool { return strings.Contains(model, word) })
}
