package board

import (
	"time"

	"hmz.local/core/internal/record/event"
)

// isLive reports whether what happens to an entry is news, and not a replay of what an earlier run has told.
func (t *Tracker) isLive(e *Entry) bool { return !t.replaying && e.earlier == nil }

// tellBegin queues the event of an entry's beginning, unless it has had one. t.mu is held.
func (t *Tracker) tellBegin(e *Entry) {
	if !e.told && e.State.active() {
		e.told = true
		t.tell(event.ItemBegins, e)
	}
}

// tell queues an event about an entry, to be emitted once t.mu is released.
func (t *Tracker) tell(kind event.Kind, e *Entry) {
	if t.config.Emit == nil || e.unlisted {
		return
	}
	item := e.public()
	work := &event.Work{State: string(item.State), Phase: item.Phase}
	told := event.Event{At: t.config.Now(), Kind: kind, Item: item.Name, Work: work}
	if kind == event.ItemEnds {
		told.Text = item.Status
		told.Seconds = item.Seconds
		work.Cost = item.Cost
		work.Changes = item.Changes()
		work.Count = t.countText()
	}
	t.untold = append(t.untold, told)
}

// countText returns the count in words. Counting takes a pass over all items, so on a large board most events go without.
func (t *Tracker) countText() string {
	const small, rest = 1000, 200 * time.Millisecond
	if len(t.named) > small && time.Since(t.counted) < rest {
		return ""
	}
	t.counted = time.Now()
	return t.count(t.all()).String()
}
