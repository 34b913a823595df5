package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// A notification has the fields of all those that the adapter reads.
type notification struct {
	ThreadID string
	TurnID   string
	Turn     struct {
		ID, Status string
		Error      turnError
	}
	Goal               struct{ Status string }
	Item               item
	Run                hookRun
	TokenUsage         tokenUsage
	RateLimits         rateLimits
	Error              turnError
	WillRetry          bool
	FromModel, ToModel string
}

// A thread is what the adapter knows of the conversation's thread, or of a sub-agent's.
type thread struct {
	turn  string // the id of the running turn
	total tokens
	model string // a sub-agent's, once it is known
}

// notified handles one notification. It holds s.mu while the other methods of the session in this file run.
func (s *session) notified(method string, params json.RawMessage) {
	var n notification
	if strings.HasSuffix(strings.ToLower(method), "delta") || !plugin.DecodeJSON(params, &n) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch method {
	case "turn/started":
		s.onTurnStarted(&n)
	case "turn/completed":
		s.onTurnCompleted(&n)
	case "item/started":
		s.emit(&n, plugin.Tool, n.Item.call())
		if s.ours(&n) {
			s.turn.usingTools = n.Item.call() != ""
		}
		if n.Item.Changes != nil { // a request for its approval does not repeat them
			s.patches[n.Item.ID] = n.Item.Changes
		}
	case "item/completed":
		delete(s.patches, n.Item.ID)
		s.onItem(&n)
	case "hook/completed":
		if words, held := n.Run.heldBack(); held && s.ours(&n) {
			s.turn.heldBack = words
		}
	case "thread/tokenUsage/updated":
		s.onUsage(&n)
	case "thread/goal/updated", "thread/goal/cleared":
		s.onGoal(&n)
	case "account/rateLimits/updated":
		s.onLimits(n.RateLimits)
	case serverStatusMethod:
		s.onServerStatus(params)
	case "model/rerouted":
		s.emit(&n, plugin.Notice, fmt.Sprintf("codex goes from %s to %s", n.FromModel, n.ToModel))
	case "error":
		if n.WillRetry {
			s.emit(&n, plugin.Notice, n.Error.words())
		}
	}
}

func (s *session) thread(id string) *thread {
	if s.threads[id] == nil {
		s.threads[id] = &thread{}
	}
	return s.threads[id]
}

// ours reports whether n is about the turn that hmz waits for.
func (s *session) ours(n *notification) bool {
	return s.turn != nil && n.ThreadID == s.id && cmp.Or(n.TurnID, n.Turn.ID) == s.turn.id
}

func (s *session) emit(n *notification, kind plugin.EventKind, text string) {
	switch {
	case text == "" || s.turn == nil:
	case n.ThreadID != s.id:
		s.host.Emit(plugin.Event{Kind: kind, Text: text, Whose: n.ThreadID})
	case s.ours(n):
		s.host.Emit(plugin.Event{Kind: kind, Text: text})
	}
}

func (s *session) onTurnStarted(n *notification) {
	s.thread(n.ThreadID).turn = n.Turn.ID
	if n.ThreadID != s.id {
		s.emit(n, plugin.Subagent, "agent "+n.ThreadID)
		go s.learnModel(n.ThreadID)
	} else if s.turn != nil {
		s.turn.start(n.Turn.ID)
	}
}

func (s *session) onTurnCompleted(n *notification) {
	s.thread(n.ThreadID).turn = ""
	if n.ThreadID != s.id {
		s.emit(n, plugin.SubagentEnds, "agent "+n.ThreadID)
		return
	}
	err := outcome(n.Turn.Status, n.Turn.Error, s.limits)
	if s.ours(n) && (err != nil || s.turn.goal != goalActive) {
		s.turn.end(err)
	}
}

func (s *session) onItem(n *notification) {
	switch n.Item.Type {
	case "userMessage":
		if s.ours(n) {
			s.onHeard(n)
		}
	case "agentMessage", "plan":
		s.emit(n, plugin.Text, n.Item.Text)
		if s.ours(n) && n.Item.Text != "" {
			s.turn.text = n.Item.Text
		}
		if t := s.turn; s.ours(n) && len(n.Item.Questions) > 0 {
			t.asking.Go(func() { s.answerLater(t, n.Item.Questions) })
		}
	case "reasoning":
		s.emit(n, plugin.Reasoning, cmp.Or(strings.Join(n.Item.Summary, "\n\n"), strings.Join(n.Item.Content, "\n\n")))
	case "webSearch":
		s.onSearch(n)
	case "contextCompaction":
		s.emit(n, plugin.Notice, "codex compacted the conversation")
	}
}

// onHeard notes that the agent has got an input. It also reports the conversation's id, because codex saves no log (a
// "rollout") before the first prompt.
func (s *session) onHeard(n *notification) {
	s.identify()
	s.turn.unheard = slices.DeleteFunc(s.turn.unheard, func(in input) bool {
		if in.id == n.Item.ClientID && in.steer {
			s.emit(n, plugin.Took, in.text)
		}
		return in.id == n.Item.ClientID
	})
}
