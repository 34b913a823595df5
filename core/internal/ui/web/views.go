package web

import (
	"encoding/json"
	"net/http"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/setup"
)

// convert never returns nil, so a page always gets a list.
func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}

func knownSecrets() secret.Masker {
	masker, _ := account.Masker() // even after an error it knows the secrets in this process's variables
	return masker
}

// masked masks the secrets in a route's answer. Answers hold none by design, but a user may have typed one into any setting.
func masked(view func(*http.Request) (any, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		value, err := view(r)
		if err != nil {
			return nil, err
		}
		text, err := json.Marshal(value)
		if err == nil {
			value = nil
			err = json.Unmarshal(text, &value)
		}
		return maskStrings(value, knownSecrets()), err
	}
}

// maskStrings masks each string separately. In the JSON's text, a pattern could match across two strings.
func maskStrings(value any, masker secret.Masker) any {
	switch value := value.(type) {
	case string:
		return secret.HideKeys(masker.Text(value))
	case []any:
		for i, item := range value {
			value[i] = maskStrings(item, masker)
		}
	case map[string]any:
		for name, item := range value {
			value[name] = maskStrings(item, masker)
		}
	}
	return value
}

// told is the answer of a route that changes something: one line for the page to show.
func told(text string) any { return map[string]string{"told": strings.TrimSpace(text)} }

// command runs hmz itself, for what only package cli knows how to do.
func (s *Server) command(r *http.Request, stdin string, args ...string) (any, error) {
	printed, said, err := setup.Hmz(r.Context(), s.workspace, stdin, args...)
	return told(secret.HideKeys(knownSecrets().Text(printed + said))), err
}
