package run

import (
	"time"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// A booking enters one turn's spending in the epic and the tallies while the turn
// runs, so that a kill loses none of it.
type booking struct {
	world *world
	in    *callScope
	id    int64
	step  int // set before anything is spent
}

func (w *world) book(in *callScope) *booking {
	return &booking{world: w, in: in, id: w.bookings.Add(1)}
}

// update takes all that the turn has spent so far. The turn's meter hears of it
// next, and has the scopes saved.
func (b *booking) update(usage event.Usage) {
	b.record(usage)
	for s := b.in; s != nil; s = s.parent {
		s.tally.follow(b.id, usage)
	}
}

// record ignores a failure to write, which the turn's events will meet too.
func (b *booking) record(usage event.Usage) {
	if len(usage.Shares) > 0 {
		_ = b.world.stream.record.Book(epic.Booking{At: time.Now(), ID: b.id, Step: b.step, Shares: usage.Shares})
	}
}

// close adds the finished turn to this epic's tally, and to those of its scopes.
func (b *booking) close(reply agent.Reply, err error) {
	b.world.tally.add(b.id, reply, err)
	for s := b.in; s != nil; s = s.parent {
		s.tally.add(b.id, reply, err)
		b.world.saveSpending(s)
	}
}

// late books what the CLI spends between this turn and the next.
func (b *booking) late(usage event.Usage) {
	after := b.world.book(b.in)
	after.record(usage)
	after.close(agent.Reply{Usage: usage}, errLate)
}
