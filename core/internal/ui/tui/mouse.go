package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/styled"
)

const (
	wheelRows   = 3
	doubleClick = 400 * time.Millisecond
)

// mouse is a selection in the making. The interface must select for itself,
// since a terminal that reports the wheel no longer does.
type mouse struct {
	rows      []styled.Row // the body, held still while the button is down
	selection styled.Selection
	selected  bool
	clicks    int
	at        styled.Point
	when      time.Time
}

func (m *model) point(msg tea.MouseMsg) tea.Cmd {
	p, at := &m.mouse, styled.Point{X: msg.Mouse().X, Y: msg.Mouse().Y - 1} // under the header
	switch msg := msg.(type) {
	case tea.MouseWheelMsg:
		*p = mouse{}
		m.scroll(map[tea.MouseButton]int{tea.MouseWheelUp: -wheelRows, tea.MouseWheelDown: wheelRows}[msg.Button])
	case tea.MouseClickMsg:
		rows := m.body(m.frame().bodyHeight)
		if msg.Button != tea.MouseLeft || at.Y < 0 || at.Y >= len(rows) {
			*p = mouse{}
			return nil
		}
		if at != p.at || m.now().Sub(p.when) > doubleClick {
			p.clicks = 0
		}
		*p = mouse{rows: rows, selection: styled.Selection{From: at, To: at}, clicks: p.clicks%3 + 1, at: at, when: m.now()}
		if p.selected = p.clicks > 1; p.clicks == 2 {
			p.selection = styled.WordAt(rows, at)
		} else if p.clicks == 3 {
			p.selection = styled.LineAt(rows, at)
		}
	case tea.MouseMotionMsg:
		if p.rows != nil && p.clicks == 1 {
			p.selection.To, p.selected = at, true
		}
	case tea.MouseReleaseMsg:
		return m.release()
	}
	return nil
}

func (m *model) release() tea.Cmd {
	p := &m.mouse
	text, when := p.selection.Text(p.rows), p.when
	if !p.selected || text == "" {
		p.rows, p.selected = nil, false
		return nil
	}
	m.armed = "copied"
	return tea.Batch(tea.SetClipboard(text), m.later(700*time.Millisecond, func() tea.Cmd {
		if p.when.Equal(when) {
			*p = mouse{}
		}
		if m.armed == "copied" {
			m.armed = ""
		}
		return nil
	}))
}
