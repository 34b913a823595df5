package main

import (
	"cmp"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// planLimit names the limit that counts every model.
const planLimit = "codex"

// rateLimits are the windows of one limit of a subscription.
type rateLimits struct {
	LimitID, LimitName string
	Primary, Secondary window
	Credits            struct{ HasCredits, Unlimited bool }
}

type window struct {
	UsedPercent        float64
	WindowDurationMins int64
	ResetsAt           int64
}

// family returns the model that has the limit to itself, or "".
func (r rateLimits) family() string {
	if r.LimitID == "" || r.LimitID == planLimit {
		return ""
	}
	return strings.ToLower(cmp.Or(r.LimitName, r.LimitID))
}

func (r rateLimits) quota() (quota plugin.Quota) {
	for _, w := range []window{r.Primary, r.Secondary} {
		if w.WindowDurationMins <= 0 {
			continue
		}
		known := plugin.Window{Length: time.Duration(w.WindowDurationMins) * time.Minute, Family: r.family(), Used: w.UsedPercent / 100}
		if w.ResetsAt > 0 {
			known.ResetAt = time.Unix(w.ResetsAt, 0)
		}
		quota.Windows = append(quota.Windows, known)
		// Credits pay for what the plan does not.
		quota.Paid = quota.Paid || known.Used >= 1 && known.Family == "" && r.Credits.HasCredits && !r.Credits.Unlimited
	}
	return quota
}

// resetAt is when the last of the full windows lifts, or zero.
func (r rateLimits) resetAt() (last time.Time) {
	for _, w := range []window{r.Primary, r.Secondary} {
		if at := time.Unix(w.ResetsAt, 0); w.UsedPercent >= 100 && at.After(time.Now()) && at.After(last) {
			last = at
		}
	}
	return last
}

// onLimits runs with s.mu held.
func (s *session) onLimits(limits rateLimits) {
	s.limits = limits
	if quota := limits.quota(); len(quota.Windows) > 0 {
		s.host.Quota(quota)
		s.checkReady()
	}
}

// checkReady lets the host end a turn that needs another request, if the account is at a limit. codex does not wait for the
// answer, so the request may have left by then. It runs with s.mu held.
func (s *session) checkReady() {
	if t := s.turn; t != nil && t.usingTools {
		go func() { _ = s.host.Ready(t.ctx) }() // a refusal ends the turn
	}
}
