package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/advice"
	"hmz.local/core/internal/ui/setup"
)

// A statusError chooses its response's status. Any other error is a 409: hmz refused.
type statusError struct {
	error
	status int
}

func (e *statusError) Unwrap() error { return e.error }

func fail(status int, format string, args ...any) error {
	return &statusError{fmt.Errorf(format, args...), status}
}

func answer(do func(*http.Request) (any, error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		value, err := do(r)
		if err != nil {
			return err
		} else if value == nil {
			value = struct{}{}
		}
		return writeJSON(w, http.StatusOK, value)
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return &statusError{err, http.StatusInternalServerError}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // this fails only if the client has gone
	return nil
}

func writeError(w http.ResponseWriter, err error) {
	status, text := http.StatusConflict, err.Error()
	if chosen, ok := errors.AsType[*statusError](err); ok {
		status = chosen.status
	} else {
		text = knownSecrets().Text(text)
	}
	_ = writeJSON(w, status, map[string]string{"error": secret.HideKeys(advice.ForPage(text))}) // text always encodes
}

// decode reads a body whose size the guards have checked.
func decode(r *http.Request, into any) error {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return fail(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	if !json.Valid(text) || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return fail(http.StatusBadRequest, "the body must be one JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fail(http.StatusBadRequest, "the field %q has the wrong type; see docs/reference/web-api.md", wrong.Field)
	} else if err != nil {
		return fail(http.StatusBadRequest, "%.200s; see docs/reference/web-api.md", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func wholeNumber(name, text string, unset, least, most int) (int, error) {
	if text == "" {
		return unset, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least {
		return 0, fail(http.StatusBadRequest, "%s takes a whole number from %d, not %.40q", name, least, text)
	} else if n > most {
		return 0, fail(http.StatusBadRequest, "%s is at most %d; ask for the rest as another page", name, most)
	}
	return n, nil
}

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
	return told(secret.HideKeys(knownSecrets().Text(advice.ForPage(printed + said)))), err
}
