package agent

import (
	"fmt"
	"time"

	"hmz.local/core/internal/record/event"
)

// Event returns an event that says whose session this is, and where it now works.
func (s *Session) Event(kind event.Kind, text string) event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := event.Event{
		At: time.Now(), Kind: kind, Text: text,
		Agent: s.agent.Role, CLI: s.agent.Adapter.Name, Model: s.agent.Model, Account: s.agent.Provider(), Session: s.own.ID,
	}
	if s.turn != nil {
		e.Step = s.turn.step
	}
	return e
}

func (s *Session) notice(text string) { s.run.Emit(s.Event(event.Notice, text)) }

func (s *Session) note(format string, args ...any) {
	s.run.Emit(event.Event{At: time.Now(), Kind: event.Note, Text: fmt.Sprintf(format, args...)})
}
