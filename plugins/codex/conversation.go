package main

import (
	"context"
	"sync/atomic"

	"hmz.local/sdk/plugin"
)

// A conversation has goals on only for a turn that sets one: with them, the agent
// could start turns that nobody asked for. A switch takes another codex.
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
			spec.Resume, spec.Fork = s.id, false
		}
	})
	return start(s.life, s.host, spec, goals)
}
