package tui

import (
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const (
	accent        = styled.Bold | styled.Blue
	maxEditorRows = 10
	// ownCursor is encoded as the terminal's default shape. Bubble Tea's own
	// default is a blinking block, which it leaves behind.
	ownCursor = tea.CursorBlock - 1
)

// A frame is what lies under the body: the panel, the editor and the status line.
type frame struct {
	foot       []string
	cursor     styled.Point // within foot
	bodyHeight int
}

func (m *model) View() tea.View {
	defer crash.Notice()
	view := tea.View{AltScreen: true, ReportFocus: true, MouseMode: tea.MouseModeCellMotion}
	view.WindowTitle = "hmz · " + progress.Line(filepath.Base(m.workspace), 40)
	if m.menu != nil {
		view.Content = m.menu.View()
		return view
	}
	f := m.frame()
	var body []string
	if p := &m.mouse; p.selected {
		body = p.selection.Show(p.rows)
	} else if p.rows != nil {
		body = styled.Texts(p.rows)
	} else {
		body = styled.Texts(m.body(f.bodyHeight))
	}
	body = append(body, make([]string, f.bodyHeight)...)[:f.bodyHeight]
	lines := slices.Concat([]string{m.header()}, body, f.foot)
	lines = lines[max(len(lines)-m.height, 0):] // in a tiny window the editor matters most
	for i, line := range lines {
		lines[i] = styled.Fit(line, m.width)
	}
	view.Content = strings.Join(lines, "\n")
	if y := len(lines) - len(f.foot) + f.cursor.Y; !m.leaving && y >= 0 {
		view.Cursor = &tea.Cursor{Position: tea.Position{X: min(f.cursor.X, m.width-1), Y: y}, Shape: ownCursor}
	}
	return view
}

func (m *model) frame() frame {
	text, cursor := m.editor.View(m.width-2, max(min(maxEditorRows, m.height/3), 1))
	mark, style, placeholder := m.prompt()
	if m.editor.Empty() {
		text = []string{styled.Dim.Line(placeholder)}
	}
	foot := m.panel(max((m.height-len(text)-4)*2/3, 1))
	label := ""
	if m.page == logPage && m.link != nil && m.link.log.Scrolled() {
		label = " ↓ newer below · esc "
	}
	foot = append(foot, m.rule(style, label))
	cursor = styled.Point{X: cursor.X + 2, Y: cursor.Y + len(foot)}
	for _, line := range text {
		foot = append(foot, (style&^styled.Dim|styled.Bold).Paint(mark)+" "+line)
		mark = " "
	}
	foot = append(foot, m.rule(style, ""), m.statusLine())
	return frame{foot, cursor, max(m.height-1-len(foot), 0)}
}

func (m *model) rule(style styled.Style, label string) string {
	return style.Paint(strings.Repeat("─", max(m.width-styled.Width(label)-2, 0))) + accent.Paint(label) + style.Paint("──")
}

// prompt says what a plain line would do now.
func (m *model) prompt() (mark string, style styled.Style, placeholder string) {
	switch l, q := m.link, m.link.question(); {
	case m.page == asidePage:
		return "›", styled.Cyan, "Ask on the side"
	case l.betweenTurns(), !l.live() && m.flowName() == chatFlow:
		return "›", styled.Dim, "Send a message"
	case !l.live():
		return "›", styled.Dim, "Give " + m.flowName() + " a task"
	case q != nil && len(q.Options) > 0 && q.Role == "": // a flow takes only its options
		return "?", styled.Yellow, "Pick with a number or ↑↓"
	case q != nil && len(q.Options) > 0:
		return "?", styled.Yellow, "Pick with a number or ↑↓, or answer in your own words"
	case q != nil:
		return "?", styled.Yellow, "Type your answer"
	case l.target() != "":
		return "›", styled.Dim, "Steer " + l.target()
	}
	return "›", styled.Dim, "Steer the agent that is working"
}

func (m *model) body(height int) (rows []styled.Row) {
	switch {
	case m.page == helpPage:
		rows = help(m.width)
		m.offset = max(min(m.offset, len(rows)-height), 0)
		rows = rows[m.offset:]
	case m.link == nil:
		rows = m.welcome(m.height - 4) // as if no panel were open, so that it holds still
	case m.page == asidePage:
		rows = m.asideRows(height)
	case m.page == monitorPage:
		for _, line := range m.monitor.Lines(&m.link.status, m.clock(), m.width, height) {
			rows = append(rows, styled.Row{Text: line})
		}
	default:
		m.link.log.Resize(m.width, height)
		rows = m.link.log.Rows()
	}
	return rows[:min(len(rows), height)]
}
