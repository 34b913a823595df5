package main

import (
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// endpointProvider is the provider that stands for Spec.Endpoint, or for an account's own server.
const endpointProvider = "hmz"

// provider returns nil unless hmz or the account gives a server or a key. By
// itself, the app server takes neither from a variable.
func (s *session) provider() (object, error) {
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
		var err error
		if s.spec.Sets(endpointURL) {
			if address, err = s.accountURL(); err != nil {
				return nil, err
			}
		} else if address = manifest.DefaultURL; key == "" {
			return nil, nil
		}
	}
	provider := object{
		"name": endpointProvider, "base_url": address + "/v1", "wire_api": "responses",
		"request_max_retries": 0, // these are silent; those of the stream, which codex reports, remain
	}
	if key != "" {
		provider["env_key"] = key
	}
	return provider, nil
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
