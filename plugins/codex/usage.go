package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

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
