package menu

import (
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/setup"
)

// handOver gives a command the terminal, and then goes back to a list.
func (m *menu) handOver(list *page, notice string, args ...string) tea.Cmd {
	var told strings.Builder
	cmd := setup.Self(m.ctx, m.workspace, args)
	cmd.Stderr = io.MultiWriter(&told, os.Stderr) // the menu will cover what it printed
	return tea.ExecProcess(cmd, func(err error) tea.Msg {
		return finished{m, func() tea.Cmd {
			m.fault, m.notice = setup.Cause(err, told.String()), notice
			return m.backTo(list)
		}}
	})
}
