package pi

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// observe takes an event. The caller holds the mutex.
func (s *session) observe(r *record) {
	switch m := &r.Message; {
	case r.Type == "message_end" && m.Role == "assistant":
		s.model = m.Model
		s.report(m, "")
	case r.Type == "compaction_end":
		s.count(s.model, r.Result.Usage)
	case r.Type == "entry_appended": // such as a request that keeps a cache warm
		s.count(cmp.Or(r.Entry.Model, s.model), r.Entry.Usage)
	case r.Type == "subagent_event":
		if e := r.Payload.Event; e != nil && e.Type == "message_end" && e.Message.Role == "assistant" {
			s.report(&e.Message, r.Payload.ID)
		}
	case r.Type == "subagent_lifecycle":
		kind := plugin.SubagentEnds
		if r.Payload.Status == "started" {
			kind = plugin.Subagent
		}
		s.emit(kind, r.Payload.Agent+" "+r.Payload.ID, r.Payload.ID)
	case r.Type == "auto_retry_start":
		delay := (time.Duration(r.DelayMS) * time.Millisecond).String()
		s.emit(plugin.Notice, fmt.Sprintf("retry %d of %d in %s: %s", r.Attempt, r.MaxAttempts, delay, r.ErrorMessage), "")
	case r.Type == "compaction_start", r.Type == "auto_compaction_start":
		s.emit(plugin.Notice, "compacting the conversation", "")
	}
	if t := s.turn; t != nil && t.ended.Err() == nil {
		s.advance(t, r)
	}
}

// advance updates the turn's state by one event.
func (s *session) advance(t *turn, r *record) {
	switch m := &r.Message; {
	case r.Type == "agent_start":
		t.idle = false
		t.begin()
	case r.Type == "message_end" && m.Role == "user" && m.Attribution != "agent":
		if t.prompted && len(t.unheard) > 0 {
			s.emit(plugin.Took, t.unheard[0], "")
			t.unheard = t.unheard[1:]
		}
		t.prompted = true
		t.begin()
	case r.Type == "message_end" && m.Role == "assistant":
		t.text = cmp.Or(m.Content.text(), t.text)
		t.err = s.cli.outcome(m)
	case r.Type == s.cli.Settled && (r.IsTerminal == nil || *r.IsTerminal) && t.begun.Err() != nil:
		t.idle = true
		t.settle()
	// These two come after the prompt was accepted.
	case r.Type == "response" && r.Command == "prompt" && !r.Success:
		t.err = s.cli.failure(0, r.Error)
		t.end()
	case r.Type == "prompt_result":
		t.err = s.cli.swallowed()
		t.end()
	}
}

func (s *session) report(m *message, whose string) {
	s.count(m.Model, &m.Usage)
	if m.broke() { // what it holds is a fragment, and no tool of it runs
		return
	}
	for _, b := range m.Content {
		if b.Type == "thinking" {
			s.emit(plugin.Reasoning, b.Thinking, whose)
		}
	}
	s.emit(plugin.Text, m.Content.text(), whose)
	for _, b := range m.Content {
		if b.Type == "toolCall" {
			s.emit(plugin.Tool, b.Name+" "+string(b.Arguments), whose)
		}
	}
}

func (s *session) emit(kind plugin.EventKind, text, whose string) {
	if s.turn != nil && strings.TrimSpace(text) != "" {
		s.host.Emit(plugin.Event{Kind: kind, Text: text, Whose: whose})
	}
}

// count adds a request's tokens to the turn. Those used between turns count in the next.
func (s *session) count(model string, used *tokens) {
	if used != nil && *used != (tokens{}) {
		s.usage = plugin.AddUsage(s.usage, used.of(model))
		s.spend()
	}
}

func (s *session) spend() {
	if s.turn != nil && len(s.usage) > 0 {
		s.host.Spend(s.usage...)
	}
}
