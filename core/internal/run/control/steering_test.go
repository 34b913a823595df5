package control

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"hmz.local/core/internal/agent/session"
)

// A listener is a session that takes all words until its turn is over.
type listener struct{ heard []string }

func (l *listener) Cut(ctx context.Context, text string, over <-chan struct{}) error {
	return l.Steer(ctx, text, over)
}

func (l *listener) Steer(_ context.Context, text string, over <-chan struct{}) error {
	select {
	case <-over:
		return session.ErrTurnOver
	default:
		l.heard = append(l.heard, text)
		return nil
	}
}

func TestWordsReachATurnInOrder(t *testing.T) {
	turn, cli := newTurn(), new(listener)
	turn.replayed = []string{"replayed"}
	sends := []func(context.Context) error{turn.enqueue("early"), turn.enqueue("withdrawn")}
	end := turn.begin(t.Context(), cli)
	sends = append(sends, turn.enqueue("late"))

	withdrawn, cancel := context.WithCancel(t.Context())
	cancel()
	var sending sync.WaitGroup
	sending.Go(func() { _ = sends[2](t.Context()) })
	if err := sends[0](t.Context()); err != nil {
		t.Error(err)
	}
	_ = sends[1](withdrawn) // it may or may not get through, but must let the next one go
	sending.Wait()
	end()
	heard := slices.DeleteFunc(cli.heard, func(text string) bool { return text == "withdrawn" })
	if want := []string{"replayed", "early", "late"}; !slices.Equal(heard, want) {
		t.Errorf("got %q, want %q", heard, want)
	}
	if err := turn.enqueue("too late")(t.Context()); !errors.Is(err, session.ErrTurnOver) {
		t.Errorf("after the end: got %v", err)
	}
}

func TestWordsForATurnThatNeverBeganFail(t *testing.T) {
	turn := newTurn()
	send := turn.enqueue("words")
	close(turn.settled)
	if err := send(t.Context()); !errors.Is(err, session.ErrTurnOver) {
		t.Errorf("got %v", err)
	}
}
