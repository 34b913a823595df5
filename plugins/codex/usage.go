package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// tokens are codex's counts. Its input includes the cached tokens.
type tokens struct {
	Input      int64 `json:"inputTokens"`
	CacheRead  int64 `json:"cachedInputTokens"`
	CacheWrite int64 `json:"cacheWriteInputTokens"`
	Output     int64 `json:"outputTokens"`
	Reasoning  int64 `json:"reasoningOutputTokens"`
}

func (t tokens) of(model string) plugin.Usage {
	return plugin.Usage{
		Model: model, Input: max(0, t.Input-t.CacheRead-t.CacheWrite), Output: t.Output,
		CacheRead: t.CacheRead, CacheWrite: t.CacheWrite, Reasoning: t.Reasoning,
	}
}

// tokenUsage is a thread's, in all and in its latest request.
type tokenUsage struct {
	Total, Last tokens
	unknown     []string // the counts of Last that tokens lacks
}

var knownCounts = []string{"totalTokens", "inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens", "reasoningOutputTokens"}

func (u *tokenUsage) UnmarshalJSON(data []byte) error {
	var all struct{ Last map[string]any }
	_ = json.Unmarshal(data, &all) // the second Unmarshal reports any fault
	for _, name := range slices.Sorted(maps.Keys(all.Last)) {
		if count := all.Last[name]; count != nil && count != 0.0 && !slices.Contains(knownCounts, name) {
			u.unknown = append(u.unknown, name)
		}
	}
	type plain tokenUsage
	return json.Unmarshal(data, (*plain)(u))
}

// A request is one that a thread made of its model.
type request struct {
	thread *thread
	tokens
	searches int64
	unknown  []string
}

// onUsage counts one request. codex also repeats its latest figures: under an
// old turn's id after a resume or a fork, and with the same total after an error.
// What a sub-agent uses between turns counts in the next. s.mu is held.
func (s *session) onUsage(n *notification) {
	th, last := s.thread(n.ThreadID), n.TokenUsage.Last
	isNew := n.TurnID == th.turn && n.TokenUsage.Total != th.total
	th.total = n.TokenUsage.Total
	if !isNew || last == (tokens{}) {
		return
	}
	s.usage = append(s.usage, request{thread: th, tokens: last, unknown: n.TokenUsage.unknown})
	s.spend()
}

// onSearch counts a search of the web, which codex's usage leaves out. Opening a page has no fee.
func (s *session) onSearch(n *notification) {
	if cmp.Or(n.Item.Action.Type, "search") == "search" {
		s.usage = append(s.usage, request{thread: s.thread(n.ThreadID), searches: 1})
		s.spend()
	}
}

func (s *session) spend() {
	if s.turn != nil && s.usage != nil {
		s.host.Spend(s.usageByModel()...)
	}
}

func (s *session) usageByModel() (usage []plugin.Usage) {
	for _, r := range s.usage {
		used := r.of(cmp.Or(r.thread.model, s.model))
		used.Tier, used.Prompt, used.Searches = s.tier, r.Input, r.searches
		usage = plugin.AddUsage(usage, used)
		for _, name := range r.unknown {
			usage = plugin.AddUsage(usage, plugin.Usage{Model: used.Model, Unknown: name})
		}
	}
	return usage
}

// learnModel asks which model a sub-agent has, since no notification says.
func (s *session) learnModel(id string) {
	var read struct{ Thread struct{ Model string } }
	if s.call("thread/read", object{"threadId": id}, &read) != nil {
		return // its tokens then count under the conversation's model
	}
	s.locked(func() {
		s.thread(id).model = read.Thread.Model
		s.spend()
	})
}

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
