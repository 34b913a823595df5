package calls

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// A Booking enters one turn's spending in the epic and in its calls while the turn
// runs, so that a kill loses none of it.
type Booking struct {
	Step int // the number of the turn's events; set it before anything is spent

	tracker *Tracker
	call    *Call
	id      int64
}

// Book begins the booking of a turn in c.
func (t *Tracker) Book(c *Call) *Booking {
	return &Booking{tracker: t, call: c, id: t.bookings.Add(1)}
}

// Update takes all that the turn has spent so far. The journal gets it when the
// turn's meter hears of it, which comes next.
func (b *Booking) Update(usage event.Usage) {
	b.record(usage)
	for c := b.call; c != nil; c = c.parent {
		c.tally.update(b.id, usage)
	}
}

func (b *Booking) record(usage event.Usage) {
	if len(usage.Shares) > 0 {
		b.tracker.stream.Book(epic.Booking{At: time.Now(), ID: b.id, Step: b.Step, Shares: usage.Shares})
	}
}

// Close adds the finished turn to the epic's total and to its calls.
func (b *Booking) Close(reply session.Reply, err error) {
	b.tracker.total.add(b.id, reply, err)
	for c := b.call; c != nil; c = c.parent {
		c.tally.add(b.id, reply, err)
		b.tracker.save(c)
	}
}

// CloseWithoutOutcome is Close for spending that counts as neither an answer nor a failure of the flow's.
func (b *Booking) CloseWithoutOutcome(usage event.Usage) {
	b.Close(session.Reply{Usage: usage}, failure.New(failure.Stopped, "the turn is over"))
}

// Late books what the CLI spends between this turn and the next.
func (b *Booking) Late(usage event.Usage) {
	after := b.tracker.Book(b.call)
	after.record(usage)
	after.CloseWithoutOutcome(usage)
}

// Total returns what this epic's turns have spent, without those of the runs that it resumes.
func (t *Tracker) Total() *event.Usage {
	usage, _ := t.total.finished()
	return &usage
}

// AllFailed returns an error if this epic's turns did nothing but fail.
func (t *Tracker) AllFailed() error {
	t.total.mu.Lock()
	defer t.total.mu.Unlock()
	if t.total.answered || t.total.lastFailure == nil {
		return nil
	}
	return fmt.Errorf("every turn failed until the budget was spent: %w", t.total.lastFailure)
}

// A tally sums up turns. It is safe for concurrent use.
type tally struct {
	mu          sync.Mutex
	usage       event.Usage
	running     map[int64]event.Usage // of the turns that are not over, by their booking
	unpriced    bool                  // some answer's cost is unknown, even if it came with no usage
	answered    bool
	lastFailure error
}

func (t *tally) update(booking int64, usage event.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[int64]event.Usage{}
	}
	t.running[booking] = usage
}

func (t *tally) add(booking int64, reply session.Reply, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, booking)
	t.usage.Add(reply.Usage)
	switch failure.KindOf(err) {
	case "":
		t.unpriced = t.unpriced || reply.Usage.Cost == nil
		if strings.TrimSpace(reply.Text) == "" {
			t.lastFailure = errors.New("the answer was empty")
		} else {
			t.answered = true
		}
	case failure.Budget, failure.Stopped:
		if session.EndedWaiting(err) {
			t.lastFailure = errors.New("no account's limit lifted in time")
		}
	default:
		t.lastFailure = err
	}
}

// finished sums the turns that are over. The sum has no Cost if a turn had none.
func (t *tally) finished() (usage event.Usage, unpriced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	usage = t.usage
	if t.unpriced {
		usage.Cost = nil
	}
	return usage, t.unpriced
}

// all sums the running turns too, and keeps whatever part of the cost is known.
func (t *tally) all() (usage event.Usage, unpriced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	usage = t.usage
	for _, running := range t.running {
		usage.Add(running)
	}
	return usage, t.unpriced
}
