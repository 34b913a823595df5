package main

import (
	"cmp"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// A reason is why a turn ended.
type reason struct {
	Kind  string
	Error modelError
}

type modelError struct {
	Message, Code string
	Status        int
	RetryAfterMS  float64 `json:"providerRetryAfterMs"`
}

// kinds are for the codes of dsh's that say more than an HTTP status.
var kinds = map[string]failure.Kind{
	"MISSING_CREDENTIAL":           failure.Refused,
	"INVALID_CREDENTIAL":           failure.Refused,
	"QUOTA":                        failure.Spent,
	"CONTEXT_WINDOW_EXCEEDED":      failure.Overflow,
	"TRANSPORT":                    failure.Dropped,
	"TIMEOUT":                      failure.Dropped,
	"STREAM_CLOSED":                failure.Dropped,
	"UNSUPPORTED_REASONING_EFFORT": failure.Unsupported,
}

func (r reason) outcome() error {
	switch r.Kind {
	case "completed":
		return nil
	case "aborted", "interrupted":
		return failure.TurnInterrupted(manifest.Name)
	case "max-tokens":
		return failure.New(failure.Failed, "dsh's answer was cut off at the model's limit on output")
	case "error":
		kind := cmp.Or(kinds[r.Error.Code], failure.Classify(r.Error.Status, r.Error.Message))
		err := failure.New(kind, "dsh: %s (%s)", r.Error.Message, r.Error.Code)
		if r.Error.RetryAfterMS > 0 {
			err.ResetAt = time.Now().Add(time.Duration(r.Error.RetryAfterMS) * time.Millisecond)
		}
		return err
	}
	return failure.New(failure.Failed, "dsh ended the turn as %q", r.Kind)
}
