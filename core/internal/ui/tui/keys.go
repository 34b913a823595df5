package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/styled"
)

func (m *model) key(key tea.KeyPressMsg) tea.Cmd {
	name := key.Keystroke()
	m.mouse = mouse{}
	if !strings.HasPrefix(m.armed, name+" ") {
		m.armed = ""
	}
	if m.leaving {
		return m.leavingKey(name)
	}
	if cmd, used := m.completionKey(name); used {
		return cmd
	}
	if m.editor.Empty() && m.emptyKey(name) {
		return nil
	}
	switch name {
	case "enter":
		m.newer = ""
		return m.submit()
	case "ctrl+c":
		return m.interrupt()
	case "ctrl+q":
		return m.exit()
	case "ctrl+z":
		return tea.Suspend
	case "ctrl+l":
		return tea.ClearScreen
	case "ctrl+o":
		m.setDetails(!m.details)
	case "esc":
		m.escape()
	case "shift+tab":
		m.turnTab(1)
	case "tab":
		m.turnTab(-1)
	case "pgup":
		m.scroll(2 - max(m.frame().bodyHeight, 3))
	case "pgdown":
		m.scroll(max(m.frame().bodyHeight, 3) - 2)
	case "up", "ctrl+p":
		m.climb(-1)
	case "down", "ctrl+n":
		m.climb(1)
	default:
		if name == "ctrl+d" && m.editor.Empty() {
			return m.twice("ctrl+d again to leave", m.exit)
		}
		if !m.editor.Key(name) && key.Text != "" {
			m.editor.Insert(key.Text)
		}
		return m.edited()
	}
	return nil
}

// emptyKey obeys the keys that mean something else while there is text.
func (m *model) emptyKey(name string) bool {
	l, monitoring := m.link, m.page == monitorPage
	by := map[string]int{"up": -1, "down": 1}[name]
	switch q := l.question(); {
	case name == "left" && m.page == logPage && l != nil:
		m.page, m.notice = monitorPage, styled.Span{}
	case name == "right" && monitoring:
		m.page = logPage
	case name == "ctrl+t" && monitoring:
		m.monitor.Flat = !m.monitor.Flat
	case name == "space" && monitoring:
		m.monitor.Expanded = !m.monitor.Expanded
	case name == "enter" && monitoring:
		if s, found := m.monitor.Session(&l.status); found {
			l.show(tab{s.Role, s.Key, s.ID}, m.details)
			m.page = logPage
		}
	case by != 0 && (monitoring || m.page == helpPage):
		m.scroll(by)
	case by != 0 && m.page == logPage && q != nil && len(q.Options) > 0:
		if l.option += by; l.option < 1 {
			l.option = len(q.Options)
		} else if l.option > len(q.Options) {
			l.option = 1
		}
	case name == "end" && l != nil:
		l.log.Follow()
	default:
		return false
	}
	return true
}

func (m *model) leavingKey(name string) tea.Cmd {
	m.leaving = false
	switch name {
	case "d", "enter", "ctrl+q":
		return tea.Quit
	case "s":
		return m.stopAndQuit()
	}
	return nil
}

func (m *model) interrupt() tea.Cmd {
	switch l := m.link; {
	case !m.editor.Empty():
		m.editor.Set("")
		m.recall.Reset()
		return nil
	case l.stopping():
		return m.stop()
	case !l.live() || l.betweenTurns():
		return m.twice("ctrl+c again to quit", m.exit)
	case l.chat():
		return m.twice("ctrl+c again to stop and quit", m.stopAndQuit)
	}
	return m.twice("ctrl+c again to stop the run", m.stop)
}

func (m *model) escape() {
	switch {
	case m.page != logPage:
		m.page = logPage
	case m.notice.Text != "":
		m.notice = styled.Span{}
	case m.newer != "":
		m.newer = ""
	case m.link != nil:
		m.link.log.Follow()
	}
}

func (m *model) turnTab(by int) {
	if l := m.link; l != nil {
		tabs := l.tabs()
		m.notice = styled.Span{}
		l.show(tabs[(slices.Index(tabs, l.tab)+by+len(tabs))%len(tabs)], m.details)
	}
}

func (m *model) scroll(by int) {
	switch {
	case m.page == helpPage:
		m.offset += by
	case m.page == asidePage:
		m.offset -= by // from the end
	case m.page == monitorPage:
		m.monitor.Move(&m.link.status, by)
	case m.link != nil:
		m.link.log.Scroll(by)
	}
}

// climb moves within the text, and past its ends through the history.
func (m *model) climb(by int) {
	if m.editor.Climb(by, m.width-2) {
		return
	}
	if text, found := m.recall.Step(by, m.editor.Text()); found {
		m.editor.Set(text)
		m.completion.dismissed = true // or a recalled command would take the arrows
	}
}
