package menu

import (
	"math"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

const maxQuery = 1024

// actions are the keys that work now. The last line shows this same list.
func (m *menu) actions() (all []action) {
	p, r := m.page(), m.page().current()
	switch {
	case m.busy != "":
		return []action{{"esc", "cancel", func() tea.Cmd { m.cancel(); return nil }}}
	case m.editor != nil:
		return []action{{"enter", "keep", m.keep}, {"esc", "cancel", func() tea.Cmd { m.editor = nil; return nil }}}
	case r.field != nil:
		all = append(all, action{"enter", "edit", func() tea.Cmd { m.editor = newEditor(r.field, r.field.value); return nil }})
	case r.do != nil:
		all = append(all, action{"enter", r.verb, r.do})
	}
	all = slices.Concat(all, r.keys, p.keys)
	if f := m.frame(); len(f.pane) > f.paneHeight {
		all = append(all, action{"tab", "read all", func() tea.Cmd { return m.open(&page{title: "More", text: f.paneText}) }})
	}
	switch {
	case p.query != "":
		return append(all, action{"esc", "clear", func() tea.Cmd { p.search(""); return nil }})
	case len(m.pages) == 1:
		return append(all, action{"esc", "close", m.leave})
	}
	return append(all, action{"esc", "back", m.leave})
}

func (m *menu) leave() tea.Cmd {
	if p := m.page(); p.dirty != nil && p.dirty() {
		return m.confirm("Not saved", "Leave, and lose what you changed?", "", "Yes, leave", m.back)
	}
	return m.back()
}

func (m *menu) press(msg tea.KeyPressMsg) tea.Cmd {
	key := msg.String()
	switch {
	case m.ctx.Err() != nil: // the menu has sent its last message
		return nil
	case key == "ctrl+c", key == "ctrl+q":
		return m.end(Closed{})
	case key == "ctrl+s" && m.editor != nil && m.busy == "": // saves the field with the form
		if m.take(m.keep); m.editor != nil {
			return nil
		}
	case key == "delete" && m.editor == nil:
		key = "del"
	}
	actions := m.actions()
	m.fault, m.notice = nil, ""
	if at := slices.IndexFunc(actions, func(a action) bool { return a.key == key }); at >= 0 {
		return m.take(actions[at].do)
	}
	switch {
	case m.busy != "":
	case msg.Text != "":
		m.typed(msg.Text)
	case m.editor == nil:
		m.browse(key)
	case key == "up", key == "down", key == "tab":
		if m.take(m.keep); m.editor == nil {
			m.browse(strings.Replace(key, "tab", "down", 1))
		}
	default:
		m.editor.press(key)
	}
	return nil
}

func (m *menu) browse(key string) {
	p := m.page()
	switch key {
	case "up", "ctrl+p", "shift+tab":
		m.move(-1)
	case "down", "ctrl+n", "tab":
		m.move(1)
	case "pgup":
		m.move(-m.frame().listHeight)
	case "pgdown":
		m.move(m.frame().listHeight)
	case "home":
		m.move(-math.MaxInt32)
	case "end":
		m.move(math.MaxInt32)
	case "backspace":
		if query := []rune(p.query); len(query) > 0 {
			p.search(string(query[:len(query)-1]))
		}
	case "ctrl+u", "ctrl+w":
		p.search("")
	}
}

func (m *menu) move(by int) {
	switch p := m.page(); {
	case p.text != "":
		p.top += by
	case by != 0:
		p.land(p.cursor+by, max(-1, min(by, 1)))
	}
}

// typed takes keys and pastes. On a field it starts a new value.
func (m *menu) typed(text string) {
	p := m.page()
	if f := p.current().field; m.editor == nil && f != nil {
		m.editor = newEditor(f, "")
	}
	if m.editor != nil {
		m.fault = m.editor.insert(text)
	} else if p.filters && len(p.query) < maxQuery {
		p.search(p.query + oneLine(clip(text, maxQuery)))
	}
}

func (p *page) search(query string) {
	if query != p.query {
		p.query, p.cursor, p.top = query, 0, 0
		p.filter()
	}
}

// keep ends the editing, unless the value is refused.
func (m *menu) keep() tea.Cmd {
	if e := m.editor; e.fault == nil {
		m.editor = nil
		e.set(e.entered())
	}
	return nil
}
