package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/menu"
	"hmz.local/core/internal/ui/tui/styled"
)

const maxChoices = 8

type choice struct{ word, about string }

type completion struct {
	flows     []choice // nil until they are first wanted
	cursor    int
	dismissed bool // until the text changes
}

// edited follows a change of the text.
func (m *model) edited() tea.Cmd {
	m.completion.cursor, m.completion.dismissed = 0, false
	text := m.editor.Short()
	if m.completion.flows != nil || !strings.HasPrefix(text, "$") && !strings.HasPrefix(text, "/flow") {
		return nil
	}
	m.completion.flows = []choice{}
	return func() tea.Msg {
		flows := m.host.flows()
		return then(func() tea.Cmd { m.completion.flows = append([]choice{}, flows...); return nil })
	}
}

// choices returns the lines that the text is the start of, a whole match first.
func (m *model) choices() (found []choice) {
	text := m.editor.Short()
	if text == "" || m.completion.dismissed {
		return nil
	}
	offer := func(line, about string) {
		if line == text {
			found = slices.Insert(found, 0, choice{line, about})
		} else if strings.HasPrefix(line, text) {
			found = append(found, choice{line, about})
		}
	}
	prefix := "$"
	if strings.HasPrefix(text, "/flow ") {
		prefix = "/flow "
	}
	for _, flow := range m.completion.flows {
		offer(prefix+flow.word, flow.about)
	}
	if strings.HasPrefix(text, "/settings ") {
		for _, page := range menu.SettingsPages() {
			offer("/settings "+page, "")
		}
	}
	for _, c := range commands() {
		offer(c.name, c.about)
	}
	return found
}

func (m *model) completionKey(name string) (cmd tea.Cmd, used bool) {
	choices, c := m.choices(), &m.completion
	if len(choices) == 0 {
		return nil, false
	}
	switch line := choices[min(c.cursor, len(choices)-1)].word; {
	case name == "up":
		c.cursor = (c.cursor + len(choices) - 1) % len(choices)
	case name == "down":
		c.cursor = (c.cursor + 1) % len(choices)
	case name == "esc":
		c.dismissed = true
	case name == "enter" && (line[0] == '/' || line == m.editor.Short()):
		if c.cursor > 0 || !strings.HasSuffix(m.editor.Short(), " ") { // an argument is optional
			m.editor.Set(line)
		}
		return m.submit(), true
	case name == "tab", name == "enter":
		m.editor.Set(line + " ")
		return m.edited(), true
	default:
		return nil, false
	}
	return nil, true
}

func (m *model) choiceLines(choices []choice, room int) (lines []string) {
	room = min(room, maxChoices)
	cursor, column := min(m.completion.cursor, len(choices)-1), 0
	for _, c := range choices {
		column = max(column, min(styled.Width(c.word), m.width/2))
	}
	top := max(cursor-room+1, 0)
	for i := top; i < min(top+room, len(choices)); i++ {
		pointer, style := pointerAt(i == cursor)
		lines = append(lines, pointer+styled.Pad(style.Line(choices[i].word), column)+"  "+styled.Dim.Line(choices[i].about))
	}
	return lines
}

func pointerAt(here bool) (string, styled.Style) {
	if here {
		return accent.Paint("❯ "), accent
	}
	return "  ", styled.Plain
}
