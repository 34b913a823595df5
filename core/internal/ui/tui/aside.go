package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/markup"
	"hmz.local/core/internal/ui/tui/styled"
)

const maxAsides = 32

// An aside is a side question, and its answer once there is one.
type aside struct {
	question, answer string
	err              error
	done             bool

	rows  []styled.Row
	width int // that rows were drawn for
}

func (l *link) asking() bool {
	return slices.ContainsFunc(l.asides, func(a *aside) bool { return !a.done })
}

func (m *model) btw(question string) tea.Cmd {
	if m.page, m.offset = asidePage, 0; question == "" {
		return nil
	}
	return m.ask(question)
}

func (m *model) ask(question string) tea.Cmd {
	l, a := m.link, &aside{question: progress.Line(question, 2000)}
	l.asides, m.offset = append(l.asides[max(len(l.asides)-maxAsides+1, 0):], a), 0
	run, to := l.run, l.target()
	return func() tea.Msg {
		answer, err := run.Aside(m.ctx, to, question)
		return then(func() tea.Cmd {
			a.answer, a.err, a.done, a.width = answer[:min(len(answer), 64<<10)], err, true, 0
			if m.link == l && m.page != asidePage {
				return m.tell("Your side question has its answer; /btw shows it.")
			}
			return nil
		})
	}
}

func (m *model) asideRows(height int) []styled.Row {
	rows := append([]styled.Row{{}}, styled.Cyan.Rows("Side questions. The answers are read-only, and the flow sees none of this.", m.width)...)
	for _, a := range m.link.asides {
		if a.width != m.width {
			a.rows, a.width = a.draw(m.width-2), m.width
		}
		if rows = append(rows, a.rows...); !a.done {
			rows = append(rows, styled.Row{Text: styled.Cyan.Paint(m.spinner())})
		}
	}
	m.offset = max(min(m.offset, len(rows)-height), 0)
	end := len(rows) - m.offset
	return rows[max(end-height, 0):end]
}

func (a *aside) draw(width int) []styled.Row {
	answer := styled.Mark(styled.Cyan.Paint("●"), markup.Markdown(a.answer, width))
	if a.err != nil {
		answer = styled.Mark(styled.Red.Paint("✗"), styled.Red.Rows(secret.HideKeys(a.err.Error()), width))
	}
	return slices.Concat([]styled.Row{{}}, styled.Mark(styled.Cyan.Paint("›"), styled.Bold.Rows(a.question, width)), []styled.Row{{}}, answer)
}
