package agent

import (
	"context"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
)

// Forkable returns the conversation, if its CLI can fork it and has had all of it.
func (s *Session) Forkable() (c Conversation) {
	s.locked(func() {
		if s.agent.Adapter.Manifest.Can(plugin.CanFork) && !s.uninformed {
			c = s.own
		}
	})
	return c
}

// NewAside returns a session with none of the user's tool servers or connectors, whose
// turns the run does not hear of. parent may be zero.
func (c *Crew) NewAside(id string, lineup Lineup, env *environment.Environment, placement Placement, parent Conversation) (*Session, error) {
	places := lineup.All()
	for i := range places {
		places[i].Servers = nil
		places[i].Consent.Connectors = false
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
