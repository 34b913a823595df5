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

	"hmz.local/core/internal/config/secret"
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
	_ = writeJSON(w, status, map[string]string{"error": secret.HideKeys(text)}) // text always encodes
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
		return fail(http.StatusBadRequest, "the field %q has the wrong type; see docs/web-api.md", wrong.Field)
	} else if err != nil {
		return fail(http.StatusBadRequest, "%.200s; see docs/web-api.md", strings.TrimPrefix(err.Error(), "json: "))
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
