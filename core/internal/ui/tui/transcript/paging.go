package transcript

import (
	"slices"

	"hmz.local/core/internal/run/live"
)

const (
	// readAtOnce is small because each event may be large.
	readAtOnce = 100
	// maxReads ends a search that finds little, so that one which is no longer wanted stops.
	maxReads = 100
)

// A Page is what was read between two offsets.
type Page struct {
	Err error

	of        *Transcript
	older     bool
	low, high int64
	entries   []*entry
}

// Want returns a read that the screen needs, or nil. The read may run on any
// goroutine, and its page goes to [Transcript.Take].
func (t *Transcript) Want(run live.Run) func() Page {
	page := Page{of: t}
	switch {
	case t.loading:
		return nil
	case t.high < t.end && t.below(2*t.height) < 2*t.height:
		if page.low, page.high = t.high, t.end; len(t.marks) > 0 {
			page.high = t.marks[0]
		}
	case t.low > t.floor && t.foot() < maxEntries/2 && len(t.above(3*t.height)) < 3*t.height:
		page.older, page.low, page.high = true, t.floor, t.low
	default:
		return nil
	}
	t.loading = true
	return func() Page { return page.read(run, t.view) }
}

func (p Page) read(run live.Run, view View) Page {
	var found load
	steps, offset := map[int]bool{}, p.high
	enough := func(reads int) bool { return p.older && (found.fillsPage() || reads == maxReads) }
	for reads := 0; offset > p.low && !enough(reads); reads++ {
		var records []live.Record
		if records, p.Err = run.Before(offset, readAtOnce); len(records) == 0 || p.Err != nil {
			offset = p.low // asking again would find no more
			break
		}
		for _, record := range slices.Backward(records) {
			if enough(reads) {
				break
			}
			if offset = max(record.Offset, p.low); record.Offset >= p.low && view.shows(&record.Event, steps) {
				p.entries = append(p.entries, newEntry(record))
				found.add(p.entries[found.entries])
			}
		}
	}
	p.low = offset
	slices.Reverse(p.entries)
	return p
}

// Take adds a page, unless it is another transcript's or the window has moved away from it.
func (t *Transcript) Take(p Page) {
	if p.of != t {
		return
	}
	t.loading = false
	switch {
	case p.older && p.high == t.low:
		for _, e := range t.entries[:min(len(t.entries), lookBack)] {
			e.width = 0 // how it is drawn depends on what comes before
		}
		t.entries, t.low, t.at = append(p.entries, t.entries...), p.low, t.at+len(p.entries)
	case !p.older && p.low == t.high:
		t.entries, t.high = append(t.entries, p.entries...), p.high
		t.marks = slices.DeleteFunc(t.marks, func(mark int64) bool { return mark <= t.high })
	}
	t.trim()
}
