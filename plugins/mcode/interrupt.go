package main

import (
	"context"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// cancelPatience is less than the host's, after which it would end the process.
const cancelPatience = 1500 * time.Millisecond

// A session works around two habits of mcode's when a turn is cancelled.
type session struct {
	plugin.Session
	cancelled <-chan outcome // of the last turn, if that was interrupted; closed once mcode has answered it
}

type outcome struct {
	answer plugin.Answer
	err    error
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	if s.cancelled == nil {
		return s.take(ctx, turn)
	}
	select {
	case <-s.cancelled:
		s.cancelled = nil
	case <-ctx.Done():
		return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
	}
	answer, err := s.take(ctx, turn)
	// A cancel that crossed its answer makes mcode drop the next prompt unread.
	if ctx.Err() == nil && failure.KindOf(err) == failure.Interrupted {
		return s.take(ctx, turn)
	}
	return answer, err
}

// take runs one turn, and does not wait long for the answer to a cancel. mcode stops a command at once, but may then wait 3 s
// for its process group to empty.
func (s *session) take(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	ended := make(chan outcome, 1)
	go func() { // it ends with mcode's answer, or with its process
		defer close(ended)
		answer, err := s.Session.Turn(ctx, turn)
		ended <- outcome{answer, err}
	}()
	select {
	case got := <-ended:
		if ctx.Err() != nil {
			s.cancelled = ended
		}
		return got.answer, got.err
	case <-ctx.Done():
		s.cancelled = ended
	}
	select {
	case <-ended:
	case <-time.After(cancelPatience):
	}
	return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
}
