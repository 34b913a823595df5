package session

import (
	"context"
	"strings"
	"sync"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// errCut is what the agent's work is interrupted with, when the turn is to go on with other words.
var errCut error = failure.New(failure.Interrupted, "the flow has steered the turn")

// A cutter interrupts the work of a turn, and holds the words that the turn goes on with. It is safe for concurrent use.
type cutter struct {
	mu     sync.Mutex
	cancel context.CancelCauseFunc // nil while there is no work to cut
	words  []string
}

func (c *cutter) begin(cancel context.CancelCauseFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel = cancel
}

// end returns the words that have come since begin.
func (c *cutter) end() (words []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel(nil)
	c.cancel = nil
	words, c.words = c.words, nil
	return words
}

func (c *cutter) cut(text string) (accepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel == nil {
		return false
	}
	c.words = append(c.words, text)
	c.cancel(errCut)
	return true
}

// Cut interrupts the agent, and has the same turn go on with text. Like [Session.Steer], it tries until over is closed.
func (s *Session) Cut(ctx context.Context, text string, over <-chan struct{}) error {
	for {
		t := s.turn.Load()
		select {
		case <-over: // t may be the session's next turn
			return ErrTurnOver
		default:
		}
		if t != nil && t.cutter.cut(text) {
			return nil
		}
		select {
		case <-time.After(steerRetry):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// answerAfterCuts is answer, but begins again with the new words after each cut.
func answerAfterCuts(ctx context.Context, s *Session, t *turn) (Reply, error) {
	for {
		work, cancel := context.WithCancelCause(ctx)
		t.cutter.begin(cancel)
		t.heard = false
		reply, err := answer(work, s, t)
		words := t.cutter.end()
		if len(words) == 0 || ctx.Err() != nil {
			return reply, err
		}
		if err := t.Meter.Check(); err != nil {
			return Reply{}, err
		}
		s.notice("the flow has interrupted the agent, to say: " + strings.Join(words, " "))
		if t.heard || err == nil {
			t.Transcript = t.Transcript.With(t.Prompt, reply.Text)
		} else { // the CLI may not have saved the prompt
			words = append([]string{t.Prompt}, words...)
		}
		t.Prompt = strings.Join(words, "\n\n")
	}
}
