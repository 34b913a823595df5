package agent

import (
	"slices"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// activity is what one try has shown of a model at work, apart from its tokens.
type activity struct {
	requested bool // the gateway passed a request on
	admitted  bool // the CLI asked whether it may send one, and it may
	worked    bool // the agent reasoned, or called a tool
	waiting   bool // the last sign was that the CLI waits to repeat a request
	spoke     bool // there was a message, which may be the CLI's own
}

func (a *activity) add(events []plugin.Event) {
	a.waiting = false
	for _, e := range events {
		switch e.Kind {
		case plugin.Reasoning, plugin.Tool, plugin.Subagent:
			a.worked = true
		case plugin.Text:
			a.spoke = true
		}
	}
}

// checkAsked fails an answer that no model was asked for. CLIs give such answers
// to their own commands, and to a prompt that one of their hooks has blocked.
func (s *Session) checkAsked(t *turn, answer plugin.Answer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if mayHaveAsked(s.agent.Adapter.Manifest, s.agent.Gated(), t.activity, t.reported) {
		return nil
	}
	return failure.Unasked(s.agent.Adapter.Name, answer.Text)
}

// mayHaveAsked is false only where hmz would have seen a request, had there been one.
func mayHaveAsked(manifest plugin.Manifest, gated bool, seen activity, reported []plugin.Usage) bool {
	hasTokens := slices.ContainsFunc(reported, func(u plugin.Usage) bool { return u.Tokens() > 0 })
	switch {
	case manifest.Modelless, hasTokens, seen.requested, seen.worked:
		return true
	case gated:
		return false
	case manifest.Can(plugin.CanCount):
		// Some model servers count nothing. Only the adapter can tell their words from the CLI's.
		return seen.spoke
	}
	return true
}
