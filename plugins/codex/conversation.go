package main

import (
	"context"
	"sync/atomic"

	"hmz.local/sdk/plugin"
)

// A conversation holds the current codex process, and replaces it to switch codex's goals on or off. They are on only for a
// turn that sets a goal, because with them the agent could start turns that nobody asked for.
type conversation struct{ current atomic.Pointer[session] }

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	s, err := start(ctx, host, spec, false)
	c := &conversation{}
	c.current.Store(s)
	return c, err
}

func (c *conversation) Turn(ctx context.Context, request plugin.Turn) (_ plugin.Answer, err error) {
	s := c.current.Load()
	if _, goal := request.Goal(); goal != s.goals {
		if s, err = s.restart(goal); err != nil {
			return plugin.Answer{}, err
		}
		c.current.Store(s)
	}
	return s.Turn(ctx, request)
}

func (c *conversation) Steer(ctx context.Context, text string) error {
	return c.current.Load().Steer(ctx, text)
}

// restart ends this codex first, since a thread can have only one writer.
func (s *session) restart(goals bool) (*session, error) {
	s.process.Stop()
	<-s.peer.Done()
	spec := s.spec
	s.locked(func() {
		if s.saved {
			spec.Resume = s.id
			spec.Fork = false
		}
	})
	return start(s.life, s.host, spec, goals)
}
