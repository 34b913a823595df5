package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin/failure"
)

// refusal describes a server's error. status is 0 for one inside a stream.
func refusal(status int, header http.Header, body string, now time.Time) *failure.Error {
	var said struct {
		Message string
		Error   struct {
			Message  string
			ResetsAt json.Number `json:"resets_at"`
			ResetsIn json.Number `json:"resets_in_seconds"`
		}
	}
	_ = json.Unmarshal([]byte(body), &said) // else the body itself is the message
	message := fmt.Sprintf("%.500s", cmp.Or(said.Error.Message, said.Message, strings.TrimSpace(body), http.StatusText(status)))
	if status != 0 {
		message = fmt.Sprintf("%d %s", status, message)
	}
	failed := &failure.Error{Kind: failure.Classify(status, body), Message: message, Status: status}
	if quota.IsLimit(failed.Kind) || status == http.StatusServiceUnavailable {
		failed.ResetAt = cmp.Or(
			parseReset(header.Get("Retry-After-Ms")+"ms", now), parseReset(header.Get("Retry-After"), now),
			parseReset(said.Error.ResetsAt.String(), now), parseReset(header.Get("Anthropic-Ratelimit-Unified-Reset"), now),
			lastReset(header, now), parseReset(said.Error.ResetsIn.String(), now), quota.ResetIn(cmp.Or(said.Error.Message, body), now))
	}
	if header.Get("Anthropic-Ratelimit-Unified-Status") == "rejected" && failed.Kind == failure.Throttled {
		failed.Kind = failure.Spent
	}
	if family, ok := strings.CutPrefix(header.Get("Anthropic-Ratelimit-Unified-Representative-Claim"), "seven_day_"); ok {
		failed.Family = family
	}
	return failed
}

// lastReset returns when all the used-up limits will have lifted. Each limit has two
// headers, whose names differ only in "Remaining" and "Reset".
func lastReset(header http.Header, now time.Time) (last time.Time) {
	for name := range header {
		if strings.Contains(name, "Ratelimit") && strings.Contains(name, "Remaining") && header.Get(name) == "0" {
			if at := parseReset(header.Get(strings.Replace(name, "Remaining", "Reset", 1)), now); at.After(last) {
				last = at
			}
		}
	}
	return last
}

// parseReset reads a wait in seconds or as "6m0s", a Unix time in seconds or
// milliseconds, or a date. It returns the zero time unless that is a plausible reset.
func parseReset(text string, now time.Time) (at time.Time) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		switch {
		case number > 1e12 && number < 1e13:
			at = time.UnixMilli(int64(number))
		case number > 1e9 && number < 1e10:
			at = time.Unix(int64(number), 0)
		case number > 0 && number < 1e9:
			at = now.Add(time.Duration(number * float64(time.Second)))
		}
	} else if wait, err := time.ParseDuration(text); err == nil {
		at = now.Add(wait)
	} else if at, err = http.ParseTime(text); err != nil {
		at, _ = time.Parse(time.RFC3339, text)
	}
	return quota.Believed(at, now)
}
