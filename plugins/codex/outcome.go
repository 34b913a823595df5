package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
)

type turnError struct {
	Message string
	Details string `json:"additionalDetails"`
	// Info is a code, or an object that maps a code to an HTTP status.
	Info json.RawMessage `json:"codexErrorInfo"`
}

var kinds = map[string]failure.Kind{
	"unauthorized":                   failure.Refused,
	"rateLimitExceeded":              failure.Throttled,
	"serverOverloaded":               failure.Throttled,
	"flexUnavailable":                failure.Throttled,
	"usageLimitExceeded":             failure.Spent,
	"apiKeySpendLimitExceeded":       failure.Spent,
	"projectSpendLimitExceeded":      failure.Spent,
	"organizationSpendLimitExceeded": failure.Spent,
	"modelNotFound":                  failure.Retired,
	"contextWindowExceeded":          failure.Overflow,
	"sandboxError":                   failure.Sandboxed,
	"internalServerError":            failure.Dropped,
}

// outcome reads how a turn ended.
func outcome(status string, cause turnError, limits rateLimits) error {
	switch status {
	case "completed":
		return nil
	case "interrupted":
		return failure.TurnInterrupted(manifest.Name)
	}
	err := failure.New(cause.kind(), "codex: %s", cmp.Or(cause.words(), "the turn failed, with no reason given"))
	if err.Kind == failure.Spent || err.Kind == failure.Throttled {
		err.ResetAt = limits.resetAt()
	}
	if err.Kind == failure.Spent {
		err.Family = limits.family()
	}
	if cause.isBadRequest() {
		err.Status = http.StatusBadRequest
	}
	return err
}

func (e turnError) words() string {
	if e.Details == "" {
		return e.Message
	}
	return e.Message + ": " + e.Details
}

// isBadRequest also knows a 400 by its body, which codex passes on with no status.
func (e turnError) isBadRequest() bool {
	return string(e.Info) == `"badRequest"` || strings.Contains(e.Message, `"invalid_request_error"`)
}

// kind trusts codex's own codes before the status and the words.
func (e turnError) kind() failure.Kind {
	var code string
	if json.Unmarshal(e.Info, &code) == nil && kinds[code] != "" {
		return kinds[code]
	}
	var connection map[string]struct{ HTTPStatusCode int }
	plugin.DecodeJSON(e.Info, &connection)
	for _, cause := range connection {
		kind := failure.Classify(cause.HTTPStatusCode, e.words())
		if kind == failure.Failed && cause.HTTPStatusCode == 0 {
			return failure.Dropped
		}
		return kind
	}
	if strings.Contains(e.Message, "Missing environment variable") { // the provider's env_key
		return failure.Refused
	}
	return failure.Classify(0, e.words())
}

// refusal gives a failure kind to codex's refusal of a call. It goes by the words, since all refusals have the same code.
func refusal(method string, err error) error {
	refused, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	kind := failure.Classify(0, refused.Message)
	for phrase, finer := range map[string]failure.Kind{
		"no rollout found":               failure.Lost,
		"failed to resolve rollout path": failure.Lost,
		"missing source rollout":         failure.Lost,
		"invalid session id":             failure.Lost,
		"invalid thread id":              failure.Lost,
		"exceeds the maximum length":     failure.Limit,
	} {
		if strings.Contains(refused.Message, phrase) {
			kind = finer
		}
	}
	return failure.New(kind, "codex refused %s: %s", method, refused.Message)
}

func isSchemaRejected(err error) bool {
	return failure.KindOf(err) == failure.Failed &&
		(strings.Contains(err.Error(), "invalid_json_schema") || strings.Contains(err.Error(), "Invalid schema"))
}
