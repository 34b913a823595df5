package tui

import (
	"cmp"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/menu"
)

func (m *model) loadSettings() tea.Cmd {
	return func() tea.Msg {
		details, err := m.host.details()
		return then(func() tea.Cmd {
			if details != m.usualDetails {
				m.usualDetails = details
				m.setDetails(details)
			}
			return m.fail(err)
		})
	}
}

func (m *model) loadPast() tea.Cmd {
	return func() tea.Msg {
		setup, _ := m.host.remembered("")
		lines, err := m.host.history()
		return then(func() tea.Cmd {
			m.flow = cmp.Or(m.flow, setup.Flow)
			if m.recall.Prepend(lines); err != nil {
				return m.fail(fmt.Errorf("reading the history: %w", err))
			}
			return nil
		})
	}
}

// findRun attaches to the workspace's live run, unless the person has been quicker.
func (m *model) findRun() tea.Cmd {
	return func() tea.Msg {
		name, err := m.host.running()
		return then(func() tea.Cmd {
			switch {
			case m.link != nil || m.starting != "":
				return nil
			case name != "":
				return m.attach(name)
			}
			return tea.Batch(m.fail(err), m.findCLIs())
		})
	}
}

func (m *model) findRelease() tea.Cmd {
	return func() tea.Msg {
		line := m.host.release(m.ctx)
		return then(func() tea.Cmd {
			m.newer = line
			return nil
		})
	}
}

// askAboutReports waits for another start if the person has begun to type.
func (m *model) askAboutReports() tea.Cmd {
	return func() tea.Msg {
		status := m.host.reports()
		return then(func() tea.Cmd {
			if !status.Unasked() || m.menu != nil || !m.editor.Empty() {
				return nil
			}
			return m.open(menu.Consent(status))
		})
	}
}

func (m *model) findCLIs() tea.Cmd {
	return func() tea.Msg {
		clis, err := m.host.clis(m.ctx)
		return then(func() tea.Cmd {
			m.clis, m.looked = clis, true
			return m.fail(err)
		})
	}
}
