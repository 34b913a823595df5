package failure

import (
	"slices"
	"strings"
)

// signs are phrases that model servers and CLIs use, in lower case.
type signs struct {
	kind    Kind
	phrases []string
}

// finerThanStatus tell apart failures that share an HTTP status: an empty
// balance comes as 400, 402 or 429, and a barred model as 403 or 404.
var finerThanStatus = []signs{
	{Overflow, []string{"prompt is too long", "context_length_exceeded", "maximum context length", "context window"}},
	{Throttled, []string{"not your usage limit"}},
	{Spent, []string{"insufficient_quota", "exceeded your current quota", "quota exceeded", "credit balance", "billing_hard_limit", "billing_not_active", "insufficient balance", "usage limit", "usage_limit"}},
	{Unlisted, []string{"does not have access to model", "model is not allowed", "model is not supported when using"}},
}

var withoutStatus = []signs{
	{Contended, []string{"database is locked", "already has an active writer"}},
	{Throttled, []string{"rate limit", "rate_limit", "too many requests", "overloaded"}},
	{Refused, []string{"unauthorized", "not logged in", "invalid api key", "invalid_api_key", "incorrect api key", "invalid x-api-key", "api key not valid", "invalid key", "invalid token", "no auth credentials", "authentication", "token has expired"}},
	{Retired, []string{"model_not_found", "model not found", "unknown model"}},
	{Killed, []string{"out of memory"}},
	{Dropped, []string{"connection reset", "connection refused", "connection error", "econnreset", "econnrefused", "broken pipe", "stream disconnected", "timed out"}},
}

// Classify picks the kind for a failure that a CLI describes only by the model
// server's HTTP status (0 if unknown) and its own words. An adapter should
// prefer the CLI's error codes where it has them.
func Classify(status int, text string) Kind {
	text = strings.ToLower(text)
	if kind, ok := match(finerThanStatus, text); ok {
		return kind
	}
	// The statuses are not taken from net/http, because importing that would slow the start of hmz's supervisors.
	const (
		statusUnauthorized          = 401
		statusPaymentRequired       = 402
		statusForbidden             = 403
		statusNotFound              = 404
		statusRequestTimeout        = 408
		statusRequestEntityTooLarge = 413
		statusTooManyRequests       = 429
		statusInternalServerError   = 500
		statusOverloaded            = 529
	)
	kind, worded := match(withoutStatus, text)
	switch {
	// A rate limit's message may link to a page about billing, and is then no sign of an empty balance.
	case strings.Contains(text, "billing") && status != statusTooManyRequests && kind != Throttled:
		return Spent
	case status == statusUnauthorized, status == statusForbidden:
		return Refused
	case status == statusPaymentRequired:
		return Spent
	case status == statusNotFound:
		return Retired
	case status == statusRequestEntityTooLarge:
		return Overflow
	case status == statusTooManyRequests, status == statusOverloaded:
		return Throttled
	case status == statusRequestTimeout, status >= statusInternalServerError:
		return Dropped
	case worded:
		return kind
	}
	return Failed
}

func match(table []signs, text string) (Kind, bool) {
	for _, row := range table {
		if slices.ContainsFunc(row.phrases, func(phrase string) bool { return strings.Contains(text, phrase) }) {
			return row.kind, true
		}
	}
	return "", false
}
