// Package transcript shows a run's events. It holds a bounded window of them,
// and pages the rest from disk as the reader scrolls.
package transcript

import (
	"slices"

	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/styled"
)

// The window's bounds, and those of a page, which must be well within them.
const (
	maxEntries  = 2000
	maxBytes    = 8 << 20
	pageEntries = 200
	pageBytes   = 1 << 20
)

type entry struct {
	live.Record
	rows  []styled.Row
	width int // that rows were drawn for; 0 if they were not
}

// A load counts entries against a bound.
type load struct{ entries, bytes int }

func (l *load) add(e *entry)    { l.entries, l.bytes = l.entries+1, l.bytes+len(e.Text) }
func (l *load) fillsPage() bool { return l.entries >= pageEntries || l.bytes >= pageBytes }

// A Transcript is one view of one run.
type Transcript struct {
	view View
	// The entries are all that the view shows between the offsets low and high.
	// The run's events are known as far as end, and none before floor is wanted.
	entries               []*entry
	floor, low, high, end int64
	// marks cut what lies between high and end into pages, since a run is only read backwards.
	marks    []int64
	unmarked load
	loading  bool

	// HiddenQuestion is the id of a question that is shown elsewhere, and so not here.
	HiddenQuestion string

	width, height int
	// The foot of the screen is the last row, or else this many rows of an entry.
	scrolled bool
	at, rows int
}

// New returns the transcript of the events between two offsets, and of those to come.
func New(view View, floor, end int64) *Transcript {
	return &Transcript{view: view, floor: floor, low: end, high: end, end: end, width: 80, height: 24}
}

// View is as it was given to [New].
func (t *Transcript) View() View { return t.view }

// Held counts the events in memory.
func (t *Transcript) Held() int { return len(t.entries) }

// Append takes the run's next events.
func (t *Transcript) Append(records []live.Record) {
	steps := map[int]bool{}
	for _, record := range records {
		joined := t.high == t.end
		if t.end = record.Next; joined {
			t.high = t.end
		}
		if !t.view.shows(&record.Event, steps) {
			continue
		}
		if e := newEntry(record); joined {
			t.entries = append(t.entries, e)
		} else if t.unmarked.add(e); t.unmarked.fillsPage() {
			t.marks, t.unmarked = append(t.marks, t.end), load{}
		}
	}
	t.trim()
}

func newEntry(record live.Record) *entry {
	record.Text = clip(record.Text)
	return &entry{Record: record}
}

// trim drops a page at a time from the end that is farther from the reader.
func (t *Transcript) trim() {
	var held load
	for _, e := range t.entries {
		held.add(e)
	}
	for held.entries > maxEntries || held.bytes > maxBytes {
		var page load
		if count := len(t.entries); !t.scrolled || t.at >= count/2 {
			for !page.fillsPage() && page.entries < count/2 {
				page.add(t.entries[page.entries])
			}
			t.low, t.at = t.entries[page.entries-1].Next, t.at-page.entries
			t.entries = slices.Delete(t.entries, 0, page.entries)
		} else {
			for !page.fillsPage() && page.entries < count/2 {
				page.add(t.entries[count-1-page.entries])
			}
			t.marks = slices.Insert(t.marks, 0, t.high)
			t.high = t.entries[count-page.entries].Offset
			t.entries = slices.Delete(t.entries, count-page.entries, count)
		}
		held.entries, held.bytes = held.entries-page.entries, held.bytes-page.bytes
	}
}
