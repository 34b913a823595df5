package tui

import (
	"slices"

	"hmz.local/core/internal/ui/tui/styled"
)

// maxLineBytes is how much of one line a pager draws.
const maxLineBytes = 4 << 10

// A pager is a page of lines under a heading. It wraps only the lines in view, so it can hold very many.
type pager struct {
	heading   string // styled
	lines     []styled.Span
	top       int  // the first line in view
	following bool // the view stays at the end as lines are added
}

func (p *pager) scroll(by int) {
	p.top = max(p.top+by, 0)
	p.following = p.following && by >= 0
}

func (p *pager) fold(i, width int) []styled.Row {
	line := p.lines[i]
	if len(line.Text) > maxLineBytes {
		line.Text = line.Text[:maxLineBytes] + "…"
	}
	return styled.Fold(width, line)
}

func (p *pager) rows(width, height int) []styled.Row {
	head := []styled.Row{{}, {Text: p.heading}}
	room := max(height-len(head), 1)
	last := len(p.lines) // the top at which the end of the text is in view
	for used := 0; last > 0; last-- {
		used += len(p.fold(last-1, width))
		if used > room && last < len(p.lines) {
			break
		}
	}
	if p.following || p.top > last {
		p.top = last
		p.following = true
	}
	var rows []styled.Row
	for i := p.top; i < len(p.lines) && len(rows) < room; i++ {
		rows = append(rows, p.fold(i, width)...)
	}
	return slices.Concat(head, rows[:min(len(rows), room)])
}
