package main

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// pursue runs claude's /goal, a stop hook that holds one exchange open. That can
// also end with the goal still set, and then it would bind the turns to come.
func (s *session) pursue(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	t := newTurn(uuid.NewString())
	answer, err := s.take(ctx, t, request)
	switch unmet := s.clearGoal(); {
	case t.command != "" && (err == nil || t.unasked != nil):
		return plugin.Answer{}, failure.New(failure.Failed, "claude set no goal: %s", t.answer.Text)
	case err != nil:
		return plugin.Answer{}, err
	case unmet:
		return plugin.Answer{}, failure.New(failure.Failed, "claude stopped before the goal was judged met; give the goal again to go on")
	}
	return answer, nil
}

// clearGoal reports whether a goal was set. It asks nothing of the model.
func (s *session) clearGoal() bool {
	t := newTurn(uuid.NewString())
	t.aside, t.stopping = true, true
	s.mu.Lock()
	alive := s.cli != nil && s.cli.adopt(t)
	if alive {
		s.cli.send(userLine(t.promptID, "/goal clear"))
	}
	s.mu.Unlock()
	if alive {
		<-t.done
	}
	return strings.HasPrefix(t.answer.Text, "Goal cleared")
}
