package menu

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/self/crash"
)

const seeAReport = "`hmz doctor --report` prints what a report holds."

// Consent asks whether faults may be reported. A stray enter, like esc, answers nothing.
func Consent(status crash.Status) Screen {
	m := newMenu("")
	question := m.reportsPage(status, "Ask me next time", func() tea.Cmd { return m.end(Closed{}) })
	m.pages, m.start = []*page{question}, func() tea.Cmd { return nil }
	return m
}

func (m *menu) reports() tea.Cmd {
	return m.wait("Reading", func(context.Context) (step, error) {
		status := crash.Current()
		return func() tea.Cmd {
			return m.open(m.reportsPage(status, "Leave it as it is", func() tea.Cmd {
				m.notice = "Saved."
				return m.back()
			}))
		}, nil
	})
}

// reportsPage offers yes only beside the lists, and only if it can name the server.
func (m *menu) reportsPage(status crash.Status, leave string, saved step) *page {
	answer := func(label string, consent bool) row {
		return button(label, func() tea.Cmd {
			return m.wait("Saving", func(context.Context) (step, error) {
				if err := crash.Answer(consent); err != nil {
					return nil, err
				}
				return saved, nil
			})
		})
	}
	intro, rows := status.String(), []row{button(leave, m.back)}
	if status.Unasked() {
		intro = "May hmz report its own faults to " + status.Server + "?"
	}
	if status.Server != "" {
		rows = append(rows, answer("No, send nothing", false), answer("Yes, send reports", true))
	}
	if status.Override != nil && status.Setting != nil {
		intro += map[bool]string{true: " The setting says yes.", false: " The setting says no."}[*status.Setting]
	}
	return &page{
		title: "Error reports", intro: intro, about: paragraphs(crash.Sent, crash.Withheld, seeAReport),
		rows: func() []row { return rows },
	}
}
