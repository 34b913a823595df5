package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A slowCanceller answers a cancel after 3 s, and drops the prompt that follows.
type slowCanceller struct {
	plugin.Session
	prompts int
}

func (s *slowCanceller) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	s.prompts++
	switch s.prompts {
	case 1:
		<-ctx.Done()
		time.Sleep(3 * time.Second)
		return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
	case 2:
		return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
	}
	return plugin.Answer{Text: turn.Prompt}, nil
}

func TestACancelCostsNeitherTheProcessNorTheNextTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := &session{Session: &slowCanceller{}}, time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := s.Turn(ctx, plugin.Turn{}); failure.KindOf(err) != failure.Interrupted || time.Since(start) != time.Second+cancelPatience {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		if got, err := s.Turn(t.Context(), plugin.Turn{Prompt: "next"}); got.Text != "next" || time.Since(start) != 4*time.Second {
			t.Errorf("the next turn gave %q, %v after %s", got.Text, err, time.Since(start))
		}
	})
}
