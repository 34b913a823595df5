package transcript

import (
	"slices"

	"hmz.local/core/internal/ui/tui/styled"
)

// Resize sets the size of the screen.
func (t *Transcript) Resize(width, height int) { t.width, t.height = max(width, 1), max(height, 1) }

// Rows returns what the screen shows, which may not fill it.
func (t *Transcript) Rows() []styled.Row { return t.above(t.height) }

// Scrolled reports whether the screen has left the newest row.
func (t *Transcript) Scrolled() bool { return t.scrolled }

// foot returns the entry at the foot of the screen, or -1.
func (t *Transcript) foot() int {
	if t.scrolled {
		return t.at
	}
	return len(t.entries) - 1
}

// above returns up to limit rows that end at the foot. Only their entries are drawn.
func (t *Transcript) above(limit int) []styled.Row {
	var parts [][]styled.Row
	for i := t.foot(); i >= 0 && limit > 0; i-- {
		rows := t.drawn(i)
		if t.scrolled && i == t.at {
			rows = rows[:min(t.rows, len(rows))]
		}
		rows = rows[max(len(rows)-limit, 0):]
		parts, limit = append(parts, rows), limit-len(rows)
	}
	slices.Reverse(parts)
	return slices.Concat(parts...)
}

// below counts the rows after the foot, up to limit or a little more.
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
	if !t.scrolled {
		if by == 0 {
			return
		}
		t.at = len(t.entries) - 1
		t.scrolled, t.rows = true, len(t.drawn(t.at))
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

// Follow goes to the newest row, and stays with it.
func (t *Transcript) Follow() {
	if t.scrolled = false; t.high < t.end {
		t.entries, t.marks, t.unmarked, t.low, t.high = nil, nil, load{}, t.end, t.end
	}
}
