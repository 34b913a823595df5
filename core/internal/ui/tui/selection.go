package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/styled"
)

const (
	doubleClick = 400 * time.Millisecond
	copiedFor   = 700 * time.Millisecond // how long copied text stays highlighted
)

// A selection is text that the user marks with the mouse. The interface does
// this itself, since a terminal stops selecting once it reports the wheel.
type selection struct {
	rows   []styled.Row // the page as it was at the click, so that it holds still during a drag
	span   styled.Selection
	marked bool // the span counts: there was a drag, or more than one click
	clicks int
	at     styled.Point
	when   time.Time
}

// click begins a drag. A second click at the same cell selects a word, and a third a line.
func (s *selection) click(rows []styled.Row, at styled.Point) {
	if at != s.at || time.Since(s.when) > doubleClick {
		s.clicks = 0
	}
	clicks := s.clicks%3 + 1
	*s = selection{rows: rows, span: styled.Selection{From: at, To: at}, marked: clicks > 1, clicks: clicks, at: at, when: time.Now()}
	switch clicks {
	case 2:
		s.span = styled.WordAt(rows, at)
	case 3:
		s.span = styled.LineAt(rows, at)
	}
}

func (s *selection) drag(to styled.Point) {
	if s.rows != nil && s.clicks == 1 {
		s.span.To = to
		s.marked = true
	}
}

// release copies the selected text. It returns nil if nothing is selected.
func (s *selection) release() tea.Cmd {
	text := s.span.Text(s.rows)
	if !s.marked || text == "" {
		s.rows = nil
		s.marked = false
		return nil
	}
	when := s.when
	return tea.Batch(tea.SetClipboard(text), after(copiedFor, func() {
		if s.when.Equal(when) {
			*s = selection{}
		}
	}))
}

func (s *selection) lines() []string {
	if s.marked {
		return s.span.Show(s.rows)
	}
	return styled.Texts(s.rows)
}
