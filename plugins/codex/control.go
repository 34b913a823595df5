package main

import (
	"context"
	"crypto/rand"

	"hmz.local/sdk/plugin/failure"
)

func (s *session) Steer(_ context.Context, text string) error {
	return s.steer(s.current(), input{id: rand.Text(), text: text, steer: true})
}

// steer sends in to the running turn, and notes it as unheard. If codex's turn is already over, unheard words become the next
// turn's prompt.
func (s *session) steer(t *turn, in input) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if t == nil || t != s.current() || t.ctx.Err() != nil {
		return failure.New(failure.Failed, "codex has no running turn to steer")
	}
	params := in.params(s.id)
	s.locked(func() {
		t.unheard = append(t.unheard, in)
		params["expectedTurnId"] = t.id
	})
	_ = s.call("turn/steer", params, nil)
	return nil
}

// interrupt stops the agent, its sub-agents, and the commands of them all, which
// codex would leave running. A call fails only if there is nothing left to stop.
func (s *session) interrupt(t *turn) {
	if s.goals {
		s.clearGoal(s.id)
	}
	params := object{"threadId": s.id}
	s.locked(func() { params["turnId"] = t.id })
	_ = s.call("turn/interrupt", params, nil)
	select {
	case <-t.ended:
	case <-s.peer.Done():
	}
	s.stopThreads()
}

func (s *session) stopThreads() {
	turns := map[string]string{}
	s.locked(func() {
		for id, th := range s.threads {
			turns[id] = th.turn
		}
	})
	for thread, turn := range turns {
		if turn != "" {
			_ = s.call("turn/interrupt", object{"threadId": thread, "turnId": turn}, nil)
		}
		_ = s.call("thread/backgroundTerminals/clean", object{"threadId": thread}, nil)
	}
}
