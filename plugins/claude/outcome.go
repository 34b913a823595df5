package main

import (
	"cmp"
	"net/http"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// signs are what claude says about a failure before its result.
type signs struct {
	code  string // the "error" of its last message
	limit rateLimit
}

// outcome turns a result line into an answer or a failure. Only is_error tells which: a failed result may have the subtype
// "success".
func outcome(result *line, signs signs) (plugin.Answer, error) {
	if !result.IsError {
		answer := plugin.Answer{Text: result.Result}
		if string(result.Structured) != "null" {
			answer.Value = result.Structured
		}
		return answer, nil
	}
	words := cmp.Or(result.Result, strings.Join(result.Errors, "; "), result.TerminalReason, "the turn failed, with no reason given")
	err := failure.New(kindOf(result, signs, words), "claude: %s", words)
	err.Status = result.Status
	if err.Kind == failure.Spent && signs.limit.reached() {
		err.ResetAt = signs.limit.resetAt()
		err.Family = family(signs.limit.Type)
	}
	return plugin.Answer{}, err
}

// unasked reports whether claude gave a good result by itself: for one of its own
// commands, or because a hook held the prompt back. A command such as /compact
// asks the model, but counts no turn.
func (l *line) unasked() bool {
	return !l.IsError && l.Turns != nil && *l.Turns == 0 && len(l.ByModel) == 0 && l.Usage == tokens{}
}

// ownWords returns an unasked result without its copy of the prompt.
func (l *line) ownWords() string {
	words, _, _ := strings.Cut(l.Result, "\n\nOriginal prompt: ")
	return strings.TrimSpace(words)
}

// kindOf trusts claude's own codes before the status and the words.
func kindOf(result *line, signs signs, words string) failure.Kind {
	switch {
	case result.StartupFailure == "resume_target_not_found":
		return failure.Lost
	case strings.HasPrefix(result.TerminalReason, "aborted_"):
		return failure.Interrupted
	case result.TerminalReason == "prompt_too_long", result.TerminalReason == "blocking_limit":
		return failure.Overflow
	case strings.Contains(words, "not your usage limit"):
		return failure.Throttled
	case signs.code == "billing_error", signs.limit.reached() && result.Status == http.StatusTooManyRequests:
		return failure.Spent
	}
	kind := failure.Classify(result.Status, words)
	if kind == failure.Failed && signs.code == "authentication_failed" {
		return failure.Refused
	}
	return kind
}
