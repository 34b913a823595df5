package agent

// This file has what a person does to a session from outside the flow.

import (
	"context"

	"hmz.local/core/internal/environment"
	"hmz.local/core/internal/event"
	"hmz.local/sdk/plugin"
)

// Event returns an event that says whose session this is, and where it now works.
func (s *Session) Event(kind event.Kind, text string) event.Event { return s.event(kind, text) }

// Forkable returns the conversation, if its CLI can fork it and has had all of it.
func (s *Session) Forkable() (c Conversation) {
	s.locked(func() {
		if s.agent.Adapter.Manifest.Can(plugin.CanFork) && !s.uninformed {
			c = s.own
		}
	})
	return c
}

// NewAside returns a session with none of the user's tool servers, whose turns
// the run does not hear of. parent may be zero.
func (c *Crew) NewAside(id string, lineup Lineup, env *environment.Environment, placement Placement, parent Conversation) (*Session, error) {
	places := lineup.All()
	for i := range places {
		places[i].Servers = nil
	}
	lineup.Agent, lineup.Fallbacks = places[0], places[1:]
	placement.Sidecars = nil
	s, err := c.NewSession(id, lineup, env, placement, Past{Parent: parent})
	if err == nil {
		s.run = unheard{c.run}
	}
	return s, err
}

type unheard struct{ Run }

func (unheard) Emit(...event.Event) {}
func (unheard) NextStep() int       { return 0 }
func (unheard) Abort(error)         {}

func (unheard) Ask(context.Context, event.Event, []string) (string, error) { return "", nil }

// Halt ends every CLI now, without the time that an interrupted one is given.
func (c *Crew) Halt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.open {
		go func() {
			for _, p := range s.running() {
				go p.Stop()
			}
		}()
	}
}
