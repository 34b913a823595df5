package board

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Board returns the board as it is now. If it has more than limit items, those that matter least are left
// out; 0 is no limit. Callers share the result, and must not change its items.
func (t *Tracker) Board(limit int) Board {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shown == nil || t.limit != limit {
		all := t.all()
		kept := byUrgency(all)
		if limit > 0 {
			kept = kept[:min(limit, len(kept))]
		}
		items := make([]saved, len(kept))
		for i, e := range kept {
			items[i] = e.view()
		}
		t.shown = new(assemble(t.count(all), len(all), items))
		t.limit = limit
	}
	return *t.shown
}

// assemble puts some of a board's total items back in their order.
func assemble(count Count, total int, items []saved) Board {
	slices.SortFunc(items, func(a, b saved) int { return cmp.Compare(a.Order, b.Order) })
	b := Board{Count: count, Items: make([]Item, len(items)), More: total - len(items)}
	for i, item := range items {
		b.Items[i] = item.public()
	}
	return b
}

func (e *Entry) view() saved {
	item := e.saved
	if item.State == Running && e.waits > 0 {
		item.State = Waiting
	}
	return item
}

// urgency is lower for an entry that a person would sooner want to see.
func (e *Entry) urgency() int {
	rank := slices.Index([]State{Waiting, Running, Failed, Done, Stopped, Queued}, e.view().State)
	if e.Winner {
		rank = min(rank, 1)
	}
	if e.parent.item() != nil { // the insides of an item come after all the items themselves, but for those that wait
		rank *= 10
	}
	return rank
}

// byUrgency numbers the entries, and returns them with the most urgent first, but each after its parent.
// So any first part of the result is a board.
func byUrgency(all []*Entry) []*Entry {
	var ranks [60][]*Entry
	for i, e := range all {
		e.Order = i
		rank := max(0, e.urgency())
		ranks[rank] = append(ranks[rank], e)
	}
	sorted := make([]*Entry, 0, len(all))
	taken := make([]bool, len(all))
	var take func(*Entry)
	take = func(e *Entry) {
		if e != nil && !taken[e.Order] {
			taken[e.Order] = true
			take(e.parent)
			sorted = append(sorted, e)
		}
	}
	for _, rank := range ranks {
		for _, e := range rank {
			take(e)
		}
	}
	return sorted
}

// count sums up the entries that have no parent but a phase. t.mu is held.
func (t *Tracker) count(all []*Entry) (count Count) {
	var took float64
	var running []float64 // how long each has taken so far
	queued := 0
	now := t.config.Now()
	for _, e := range all {
		if e.Phase || e.parent.item() != nil {
			continue
		}
		count.Total++
		switch e.State {
		case Done:
			count.Done++
			took += e.Seconds
		case Failed:
			count.Failed++
			took += e.Seconds
		case Running, Waiting:
			count.Running++
			running = append(running, e.Elapsed(now).Seconds())
		case Queued:
			queued++
		case Stopped:
		}
	}
	if ended := count.Ended(); ended > 0 && !t.over && queued+len(running) > 0 {
		count.SecondsLeft = new(estimate(took/float64(ended), running, queued))
	}
	return count
}

// estimate supposes that each item takes the mean time, and that as many run at once as do now.
func estimate(mean float64, running []float64, queued int) float64 {
	free := []float64{0} // when each place will be free
	if len(running) > 0 {
		free = free[:0]
	}
	for _, elapsed := range running {
		free = append(free, max(mean-elapsed, mean/10)) // one that is overdue still needs some time
	}
	slices.Sort(free)
	last := free[len(free)-1]
	if queued > 0 {
		rounds := (queued-1)/len(free) + 1
		last = free[(queued-1)%len(free)] + float64(rounds)*mean
	}
	return math.Ceil(last)
}

// Ended returns how many of the items are done or have failed.
func (c Count) Ended() int { return c.Done + c.Failed }

// Progress returns a text such as "7 of 20" or "7 of 20, 2 failed", or "" if there are no items.
func (c Count) Progress() string {
	if c.Total == 0 {
		return ""
	}
	text := fmt.Sprintf("%d of %d", c.Ended(), c.Total)
	if c.Failed > 0 {
		text += fmt.Sprintf(", %d failed", c.Failed)
	}
	return text
}

// Left returns a text such as "about 4m left", or "" if there is no estimate.
func (c Count) Left() string {
	if c.SecondsLeft == nil {
		return ""
	}
	seconds := int(math.Ceil(*c.SecondsLeft))
	minutes := (seconds + 30) / 60
	switch {
	case seconds < 60:
		return fmt.Sprintf("about %ds left", max(1, seconds))
	case minutes < 60:
		return fmt.Sprintf("about %dm left", minutes)
	}
	return fmt.Sprintf("about %dh%02dm left", minutes/60, minutes%60)
}

// String joins [Count.Progress] and [Count.Left].
func (c Count) String() string {
	return strings.TrimSuffix(c.Progress()+", "+c.Left(), ", ")
}

// Elapsed returns all the time that the item has taken until now.
func (i Item) Elapsed(now time.Time) time.Duration {
	elapsed := time.Duration(i.Seconds * float64(time.Second))
	if i.State.active() {
		elapsed += max(0, now.Sub(i.Began))
	}
	return elapsed
}

// Changes returns a text such as "3 files +10 -2", or "" if the item has changed none.
func (i Item) Changes() string {
	switch i.Files {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("1 file +%d -%d", i.Added, i.Removed)
	}
	return fmt.Sprintf("%d files +%d -%d", i.Files, i.Added, i.Removed)
}

// Within reports whether name is that of the item called outer, or of one inside it.
func Within(name, outer string) bool {
	return name == outer || strings.HasPrefix(name, outer+Separator)
}

func endsWith(name, titles string) bool { return strings.HasSuffix(name, Separator+titles) }
