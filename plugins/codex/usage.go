package main

import "hmz.local/sdk/plugin"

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
	s.usage = plugin.AddUsage(s.usage, last.of(s.model))
	s.spend()
}

func (s *session) spend() {
	if s.turn != nil && s.usage != nil {
		s.host.Spend(s.usage...)
	}
}
