package main

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// pursue runs claude's /goal, a stop hook that holds one exchange open. The exchange can end with the goal still set, so pursue
// clears it, or it would bind later turns.
func (s *session) pursue(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	t := newTurn(uuid.NewString())
	answer, err := s.take(ctx, t, request)
	unmet := s.clearGoal()
	switch {
	case t.command != "" && (err == nil || t.unasked != nil):
		return plugin.Answer{}, failure.New(failure.Failed, "claude set no goal: %s", t.answer.Text)
	case err != nil:
		return plugin.Answer{}, err
	case unmet:
		return plugin.Answer{}, failure.New(failure.Failed, "claude stopped before the goal was judged met; give the goal again to go on")
	}
	verdict, err := s.awaitVerdict(ctx, t.promptID)
	if err != nil {
		return plugin.Answer{}, err
	}
	if verdict.Failed {
		return plugin.Answer{}, failure.New(failure.Failed, "claude judged the goal impossible: %s", verdict.Reason)
	}
	return answer, nil
}

// A goalStatus is what claude logs each time that it sets, judges or clears a goal.
type goalStatus struct {
	Type, Reason          string
	Met, Failed, Sentinel bool
}

const (
	// logPatience allows for claude's writing its log a moment after its output.
	logPatience = 10 * time.Second
	logPoll     = 25 * time.Millisecond
)

// awaitVerdict reads from the log how the goal of a prompt ended. In claude's
// output, one that is impossible ends just like one that is met.
func (s *session) awaitVerdict(ctx context.Context, promptID string) (goalStatus, error) {
	s.mu.Lock()
	c := s.cli
	s.mu.Unlock()
	c.mu.Lock()
	pattern := "projects/*/" + c.id + ".jsonl"
	c.mu.Unlock()
	var log []byte
	for deadline := time.Now().Add(logPatience); time.Now().Before(deadline); time.Sleep(logPoll) {
		more, err := s.host.ReadLog(ctx, pattern, int64(len(log)))
		if err != nil && failure.KindOf(err) != failure.NotFound {
			return goalStatus{}, err
		}
		log = append(log, more...)
		_, since, _ := bytes.Cut(log, []byte(promptID))
		if verdict, found := verdictIn(since); found {
			return verdict, nil
		}
	}
	return goalStatus{}, failure.New(failure.Failed, "claude's log does not say whether the goal was met; check that its settings let it save conversations")
}

func verdictIn(log []byte) (_ goalStatus, found bool) {
	for line := range bytes.Lines(log) {
		var entry struct{ Attachment goalStatus }
		if !bytes.Contains(line, []byte("goal_status")) || json.Unmarshal(line, &entry) != nil {
			continue
		}
		if status := entry.Attachment; status.Type == "goal_status" && !status.Sentinel && (status.Met || status.Failed) {
			return status, true
		}
	}
	return goalStatus{}, false
}

// clearGoal removes claude's goal, and reports whether there was one. It asks nothing of the model.
func (s *session) clearGoal() bool {
	t := newTurn(uuid.NewString())
	t.aside = true
	t.stopping = true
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
