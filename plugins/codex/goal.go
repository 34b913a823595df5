package main

import (
	"cmp"
	"context"

	"hmz.local/sdk/plugin/failure"
)

// While a goal is active, codex follows each of its turns with another.
const (
	goalActive   = "active"
	goalComplete = "complete"
)

// pursue sets the goal once t has begun, so that it is t that names the workdir.
func (s *session) pursue(ctx context.Context, t *turn, goal string) error {
	err := s.call("thread/goal/set", object{"threadId": s.id, "objective": goal, "status": goalActive, "origin": "user"}, nil)
	if err != nil {
		s.locked(func() { s.setGoal("") })
		s.interrupt(t)
		return err
	}
	err = s.await(ctx, t)
	var status string
	s.locked(func() { status = t.goal })
	s.clearGoal(s.id)
	if err != nil {
		s.stopThreads()
	} else if status != goalComplete {
		err = failure.New(failure.Failed, "codex stopped with the goal %s; give the goal again to go on", status)
	}
	return err
}

// clearGoal fails only if codex has none, or has gone.
func (s *session) clearGoal(thread string) {
	_ = s.call("thread/goal/clear", object{"threadId": thread, "origin": "user"}, nil)
}

// onGoal and setGoal run with s.mu held.
func (s *session) onGoal(n *notification) {
	if s.turn != nil && s.turn.id != "" && s.turn.goal != "" && n.ThreadID == s.id {
		s.setGoal(cmp.Or(n.Goal.Status, "cleared"))
	}
}

func (s *session) setGoal(status string) {
	if s.turn.goal = status; status != goalActive && s.thread(s.id).turn == "" {
		s.turn.end(nil)
	}
}
