package main

import (
	"maps"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// endpointProvider is the provider that stands for Spec.Endpoint, or for an account's own server.
const endpointProvider = "hmz"

// provider describes the server and key that hmz or the account gives, or returns nil if neither does. By itself, the app
// server takes neither from a variable.
func (s *session) provider(version string) (object, error) {
	address, key := s.spec.Endpoint.URL, ""
	switch {
	case s.spec.Endpoint.Token != "":
		key = endpointKey
	case address == "":
		for _, candidate := range manifest.Keys {
			if key == "" && s.spec.Sets(candidate.Variable) {
				key = candidate.Variable
			}
		}
		switch {
		case s.spec.Sets(endpointURL):
			var err error
			if address, err = s.accountURL(); err != nil {
				return nil, err
			}
		case key == "":
			return nil, nil
		default:
			address = manifest.DefaultURL
		}
	}
	provider := providerAt(address+"/v1", key)
	if address == manifest.DefaultURL || manifest.AtVendor(s.spec.Endpoint) {
		maps.Copy(provider, openAI(version))
	}
	return provider, nil
}

// providerAt describes a server. key is a variable's name, or "".
func providerAt(address, key string) object {
	provider := object{
		"name": endpointProvider, "base_url": address, "wire_api": "responses",
		"request_max_retries": 0, // these are silent; those of the stream, which codex reports, remain
	}
	if key != "" {
		provider["env_key"] = key
	}
	return provider
}

// openAI returns what sets codex's built-in provider apart from any other.
func openAI(version string) object {
	return object{
		"name":             "OpenAI", // by this codex knows that the server can search the web, and compact a conversation
		"http_headers":     object{"version": version},
		"env_http_headers": object{"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"},
	}
}

// versionIn reads codex's version from a user agent such as "hmz/0.177.3 (Debian 12.0.0; x86_64)".
func versionIn(userAgent string) string {
	_, rest, _ := strings.Cut(userAgent, "/")
	version, _, _ := strings.Cut(rest, " ")
	return version
}

// accountURL has codex read the address, since an adapter gets no variable's value.
func (s *session) accountURL() (string, error) {
	var ran struct{ Stdout string }
	err := s.call("command/exec", object{
		"command": []string{"printenv", endpointURL}, "sandboxPolicy": object{"type": "dangerFullAccess"},
	}, &ran)
	address := strings.TrimSuffix(strings.TrimRight(ran.Stdout, "/\n"), "/v1")
	if err == nil && address == "" {
		err = failure.New(failure.Unsupported,
			"codex's shell_environment_policy hides %s, so the account's server is unknown; let it through, or use hmz's gateway", endpointURL)
	}
	return address, err
}
