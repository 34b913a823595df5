package menu

import "cmp"

const (
	sideBySide = 120 // columns from which the pane stands beside the list
	chrome     = 3   // the breadcrumb, the filter and the keys
	paneLimit  = 16 << 10
)

// A frame is how the screen is shared between the intro, the list and the pane.
type frame struct {
	intro, pane           []string
	paneText              string
	paneTone              tone
	beside                bool
	listWidth, listHeight int
	paneWidth, paneHeight int
}

// paneText is the most pressing thing to say: a fault, a notice, or the row's help.
func (m *menu) paneText() (string, tone) {
	p, fault := m.page(), m.fault
	if m.editor != nil {
		fault = cmp.Or(fault, m.editor.fault)
	}
	switch fault = cmp.Or(fault, p.fault); {
	case fault != nil:
		return "error: " + fault.Error(), red
	case m.notice != "":
		return m.notice, green
	case p.current().help != nil:
		return cmp.Or(p.current().help(), p.about), plain
	}
	return p.about, plain
}

func (m *menu) frame() (f frame) {
	p, body := m.page(), max(m.height-chrome, 1)
	f.listWidth, f.paneWidth, f.listHeight = m.width, m.width-4, body
	if p.text != "" {
		if p.wrappedAt != m.width {
			p.wrapped, p.wrappedAt = wrap(p.text, f.paneWidth), m.width
		}
		return f
	}
	if f.beside = m.width >= sideBySide; f.beside {
		f.listWidth = m.width * 11 / 20
		f.paneWidth = m.width - f.listWidth - 4
	}
	f.paneText, f.paneTone = m.paneText()
	if f.intro = wrap(clip(p.intro, paneLimit), f.listWidth-4); len(f.intro) > body/2 {
		f.intro = append(f.intro[:body/2], "…")
		f.paneText = cmp.Or(f.paneText, p.intro) // nobody should agree to what they cannot read
	} else if len(f.intro) > 0 {
		f.intro = append(f.intro, "")
	}
	f.pane = wrap(clip(f.paneText, paneLimit), f.paneWidth)
	room := body - len(f.intro)
	if f.beside {
		f.listHeight, f.paneHeight = max(room, 1), body
		return f
	}
	least := 0
	switch {
	case p.roomy:
		least = room/2 + 1
	case f.paneTone != plain:
		least = min(max(len(f.pane), 3)+1, room/2)
	case !p.filters || len(f.pane) > 0:
		least = min(4, room/2)
	}
	f.listHeight = max(min(max(len(p.all), len(p.shown), 1), room-least), 1)
	f.paneHeight = max(room-f.listHeight-1, 0)
	return f
}

// scroll keeps the cursor in sight, with the heading above it.
func (m *menu) scroll() {
	p, height := m.page(), m.frame().listHeight
	count := len(p.wrapped)
	if p.text == "" {
		count, p.top = len(p.shown), max(min(p.top, p.cursor-1), p.cursor-height+1)
	}
	p.top = max(min(p.top, count-height), 0)
}
