package control

import (
	"context"
	"sync"
	"time"

	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/record/stream"
)

// A steerer can put words into its running turn. An [session.Session] is one.
type steerer interface {
	Steer(ctx context.Context, text string, over <-chan struct{}) error
}

// A turn is the one way by which words reach a running turn, a flow's steer and
// a person's alike. It hands them to the CLI one at a time, in the order of their coming.
type turn struct {
	begun   chan struct{} // closed once the turn can take new words
	ended   chan struct{} // closed once the session's turn has returned
	settled chan struct{} // closed once the flow has the turn's result, even if it never began

	// The mutex of Steering guards the rest, and begin sets the first three.
	session  steerer
	since    time.Time
	ctx      context.Context // of the sendings that no step waits for
	replayed []string        // the steers that the turn had before an earlier run was cut off
	last     chan struct{}   // closed when the latest sending is over
	sending  sync.WaitGroup  // the sendings that no step waits for
}

func newTurn() *turn {
	begun := make(chan struct{})
	return &turn{begun: begun, last: begun, ended: make(chan struct{}), settled: make(chan struct{})}
}

// begin opens the turn to words. A turn that was cut off gets its old steers first, as it gets its prompt again.
func (t *turn) begin(ctx context.Context, to steerer) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	t.session = to
	t.since = time.Now()
	t.ctx = ctx
	t.sending.Go(func() {
		defer close(t.begun)
		for _, text := range t.replayed {
			_ = to.Steer(ctx, text, t.ended) // the flow has had this steer's outcome already
		}
	})
	return func() {
		defer cancel()
		close(t.ended)
		// Wait a little for the adapter's last reply, which decides whether the next prompt repeats the words.
		defer time.AfterFunc(stream.StallLimit, cancel).Stop()
		t.sending.Wait()
	}
}

// enqueue gives text the next position in the line. The caller must call send, without the mutex.
func (t *turn) enqueue(text string) (send func(context.Context) error) {
	before, done := t.last, make(chan struct{})
	t.last = done
	return func(ctx context.Context) error {
		defer close(done)
		for _, ready := range []chan struct{}{t.begun, before} {
			select {
			case <-ready:
			case <-t.settled:
				return session.ErrTurnOver
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return t.session.Steer(ctx, text, t.ended)
	}
}
