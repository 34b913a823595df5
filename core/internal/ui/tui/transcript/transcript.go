// Package transcript shows a run's events. It holds a bounded window of them,
// and pages the rest from disk as the reader scrolls.
package transcript

import (
	"slices"

	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/styled"
)

// The limits on the events held in memory, and on a page, which is the unit in which
// they are read and dropped. A page must be much smaller than the whole.
const (
	maxEntries  = 2000
	maxBytes    = 8 << 20
	pageEntries = 200
	pageBytes   = 1 << 20
)

// An entry is an event that the view shows, with the rows last drawn for it.
type entry struct {
	live.Record
	rows  []styled.Row
	width int // the width that rows were drawn for, or 0 if they are out of date
}

// A tally counts entries and the bytes of their text.
type tally struct{ entries, bytes int }

func (l *tally) add(e *entry) {
	l.entries++
	l.bytes += len(e.Text)
}

func (l *tally) fillsPage() bool { return l.entries >= pageEntries || l.bytes >= pageBytes }

// A Transcript is one view of one run.
type Transcript struct {
	view View
	// entries holds all that the view shows between the offsets low and high in the
	// run's log. The log is known to reach end, and nothing before floor is shown.
	entries               []*entry
	floor, low, high, end int64
	// marks are the offsets at which the pages between high and end stop. Scrolling
	// down needs them, because the log can only be read backwards from an offset.
	marks    []int64
	unmarked tally // the events after the last mark
	loading  bool

	// HiddenQuestion is the id of a question to leave out, because the panel shows it.
	HiddenQuestion string

	width, height int
	// If scrolled is set, the screen ends after the first rows rows of entries[at].
	scrolled bool
	at, rows int
}

// New returns the transcript of the events between two offsets, and of those to come.
func New(view View, floor, end int64) *Transcript {
	return &Transcript{view: view, floor: floor, low: end, high: end, end: end, width: 80, height: 24}
}

// Held counts the events in memory.
func (t *Transcript) Held() int { return len(t.entries) }

// Append takes the run's next events.
func (t *Transcript) Append(records []live.Record) {
	steps := map[int]bool{}
	for _, record := range records {
		joined := t.high == t.end // the entries reach the end of the log
		t.end = record.Next
		if joined {
			t.high = t.end
		}
		if !t.view.shows(&record.Event, steps) {
			continue
		}
		e := newEntry(record)
		if joined {
			t.entries = append(t.entries, e)
			continue
		}
		t.unmarked.add(e)
		if t.unmarked.fillsPage() {
			t.marks = append(t.marks, t.end)
			t.unmarked = tally{}
		}
	}
	t.trim()
}

func newEntry(record live.Record) *entry {
	record.Text = clip(record.Text)
	return &entry{Record: record}
}

// trim drops pages until the entries are within the limits, from the end that is farther from the screen.
func (t *Transcript) trim() {
	var held tally
	for _, e := range t.entries {
		held.add(e)
	}
	for held.entries > maxEntries || held.bytes > maxBytes {
		var page tally
		if count := len(t.entries); !t.scrolled || t.at >= count/2 {
			for !page.fillsPage() && page.entries < count/2 {
				page.add(t.entries[page.entries])
			}
			t.low = t.entries[page.entries-1].Next
			t.at -= page.entries
			t.entries = slices.Delete(t.entries, 0, page.entries)
		} else {
			for !page.fillsPage() && page.entries < count/2 {
				page.add(t.entries[count-1-page.entries])
			}
			t.marks = slices.Insert(t.marks, 0, t.high)
			t.high = t.entries[count-page.entries].Offset
			t.entries = slices.Delete(t.entries, count-page.entries, count)
		}
		held = tally{held.entries - page.entries, held.bytes - page.bytes}
	}
}

// Resize sets the size of the screen.
func (t *Transcript) Resize(width, height int) { t.width, t.height = max(width, 1), max(height, 1) }

// Rows returns what the screen shows, which may not fill it.
func (t *Transcript) Rows() []styled.Row { return t.above(t.height) }

// Scrolled reports whether the screen has left the newest row.
func (t *Transcript) Scrolled() bool { return t.scrolled }

// foot returns the index of the entry at the bottom of the screen, or -1.
func (t *Transcript) foot() int {
	if t.scrolled {
		return t.at
	}
	return len(t.entries) - 1
}

// above returns up to limit rows that end at the bottom of the screen. It draws only the entries that it needs.
func (t *Transcript) above(limit int) []styled.Row {
	var parts [][]styled.Row
	for i := t.foot(); i >= 0 && limit > 0; i-- {
		rows := t.drawn(i)
		if t.scrolled && i == t.at {
			rows = rows[:min(t.rows, len(rows))]
		}
		rows = rows[max(len(rows)-limit, 0):]
		parts = append(parts, rows)
		limit -= len(rows)
	}
	slices.Reverse(parts)
	return slices.Concat(parts...)
}

// below counts the rows below the screen, and stops once it has reached limit.
func (t *Transcript) below(limit int) int {
	if !t.scrolled {
		return 0
	}
	count := max(len(t.drawn(t.at))-t.rows, 0)
	for i := t.at + 1; i < len(t.entries) && count < limit; i++ {
		count += len(t.drawn(i))
	}
	return count
}

// Scroll moves by rows, back if negative, as far as the events in memory go.
func (t *Transcript) Scroll(by int) {
	if by < 0 {
		by = min(t.height-len(t.above(t.height-by)), 0)
	} else {
		by = min(by, t.below(by))
	}
	if !t.scrolled && by == 0 {
		return
	}
	if !t.scrolled {
		t.scrolled = true
		t.at = len(t.entries) - 1
		t.rows = len(t.drawn(t.at))
	}
	t.rows = min(t.rows, len(t.drawn(t.at))) + by
	for t.rows < 0 {
		t.at--
		t.rows += len(t.drawn(t.at))
	}
	for t.rows > len(t.drawn(t.at)) {
		t.rows -= len(t.drawn(t.at))
		t.at++
	}
	t.scrolled = t.high < t.end || t.below(1) > 0
}

// Follow scrolls to the newest row, and keeps the screen there as events arrive.
func (t *Transcript) Follow() {
	t.scrolled = false
	if t.high < t.end { // drop the old entries, so that Want reads the end
		t.entries, t.marks, t.unmarked = nil, nil, tally{}
		t.low, t.high = t.end, t.end
	}
}

const (
	// readAtOnce is how many events one read asks for. It is small because each may be large.
	readAtOnce = 100
	// maxReads limits one search for older events, so that it soon stops if the user turns to another tab.
	maxReads = 100
)

// A Page is what was read between two offsets.
type Page struct {
	of        *Transcript
	older     bool
	low, high int64
	entries   []*entry
}

// Want returns a read that the screen needs, or nil. The read may run on any
// goroutine, and its page must go to [Transcript.Take] even if it fails.
func (t *Transcript) Want(run live.Run) func() (Page, error) {
	page := Page{of: t}
	switch {
	case t.loading:
		return nil
	case t.high < t.end && t.below(2*t.height) < 2*t.height:
		page.low, page.high = t.high, t.end
		if len(t.marks) > 0 {
			page.high = t.marks[0]
		}
	case t.low > t.floor && t.foot() < maxEntries/2 && len(t.above(3*t.height)) < 3*t.height:
		page = Page{of: t, older: true, low: t.floor, high: t.low}
	default:
		return nil
	}
	t.loading = true
	return func() (Page, error) { return page.read(run, t.view) }
}

func (p Page) read(run live.Run, view View) (_ Page, err error) {
	var found tally
	steps := map[int]bool{}
	offset := p.high
	enough := func(reads int) bool { return p.older && (found.fillsPage() || reads == maxReads) }
	for reads := 0; offset > p.low && !enough(reads); reads++ {
		var records []live.Record
		records, err = run.Before(offset, readAtOnce)
		if len(records) == 0 || err != nil {
			offset = p.low // treat the range as read, since another read would find no more
			break
		}
		for _, record := range slices.Backward(records) {
			if enough(reads) {
				break
			}
			offset = max(record.Offset, p.low)
			if record.Offset >= p.low && view.shows(&record.Event, steps) {
				p.entries = append(p.entries, newEntry(record))
				found.add(p.entries[found.entries])
			}
		}
	}
	p.low = offset
	slices.Reverse(p.entries)
	return p, err
}

// Take adds a page, unless it is another transcript's or no longer adjoins the entries.
func (t *Transcript) Take(p Page) {
	if p.of != t {
		return
	}
	t.loading = false
	switch {
	case p.older && p.high == t.low:
		for _, e := range t.entries[:min(len(t.entries), lookBack)] {
			e.width = 0 // draw it again, since its look depends on the entries before it
		}
		t.entries = append(p.entries, t.entries...)
		t.low = p.low
		t.at += len(p.entries)
	case !p.older && p.low == t.high:
		t.entries = append(t.entries, p.entries...)
		t.high = p.high
		t.marks = slices.DeleteFunc(t.marks, func(mark int64) bool { return mark <= t.high })
	}
	t.trim()
}
