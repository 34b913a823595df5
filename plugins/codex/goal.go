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

// pursue sets the goal and waits until codex is through with it. t must have begun, because only a turn tells codex the
// workdir.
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

// clearGoal removes a thread's goal. It ignores the error, which means that there is no goal or that codex has exited.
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
	s.turn.goal = status
	if status != goalActive && s.thread(s.id).turn == "" {
		s.turn.end(nil)
	}
}
