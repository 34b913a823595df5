package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A record is one line of an agent's wire.jsonl. Each type fills some fields.
type record struct {
	Type string
	Time int64 // in milliseconds

	Origin struct{ Kind string } // turn.prompt

	Model      string // llm.request: the server's name for it; usage.record: kimi's alias
	ModelAlias string
	Usage      tokens

	NextAttempt, MaxAttempts int // turn.step.retrying
	DelayMS                  float64
	ErrorMessage             string

	SubagentID, SubagentName, Description string // subagent.*

	Message struct { // context.append_message
		Content []struct{ Text string }
		Origin  struct{ Blocked bool }
	}

	Reason string // turn.ended, prompt.completed
	Error  struct {
		Code, Message string
		Details       struct{ StatusCode int }
	}
}

type tokens struct{ InputOther, Output, InputCacheRead, InputCacheCreation int64 }

func (t tokens) of(model string) plugin.Usage {
	return plugin.Usage{Model: model, Input: t.InputOther, Output: t.Output, CacheRead: t.InputCacheRead, CacheWrite: t.InputCacheCreation}
}

// kindsByCode are for the failures that a status and the words do not explain.
var kindsByCode = map[string]failure.Kind{
	"context.overflow":          failure.Overflow,
	"model.not_configured":      failure.Retired,
	"model.not_found":           failure.Retired,
	"provider.auth_error":       failure.Refused,
	"provider.connection_error": failure.Dropped,
	"provider.overloaded":       failure.Throttled,
	"provider.rate_limit":       failure.Throttled,
}

// failure reads a turn.ended. It returns nil unless the turn failed.
func (r *record) failure() error {
	if r.Reason != "failed" {
		return nil
	}
	kind := failure.Classify(r.Error.Details.StatusCode, r.Error.Message)
	switch {
	case kind != failure.Failed:
	case strings.HasPrefix(r.Error.Code, "auth."):
		kind = failure.Refused
	default:
		kind = cmp.Or(kindsByCode[r.Error.Code], kind)
	}
	return failure.New(kind, "kimi: %s", cmp.Or(r.Error.Message, r.Error.Code, "the turn failed, with no reason given"))
}

func (r *record) retryNotice() string {
	delay := time.Duration(r.DelayMS) * time.Millisecond
	return fmt.Sprintf("%s; kimi's attempt %d of %d is in %s", r.ErrorMessage, r.NextAttempt, r.MaxAttempts, delay.Round(100*time.Millisecond))
}
