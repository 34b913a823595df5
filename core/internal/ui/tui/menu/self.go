package menu

import (
	"context"
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/setup"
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

// runUnseen waits for a command, and goes back to a list with what it said.
func (m *menu) runUnseen(list *page, label, stdin string, args ...string) tea.Cmd {
	return m.wait(label, func(ctx context.Context) (step, error) {
		_, told, err := setup.Hmz(ctx, m.workspace, stdin, args...)
		if err != nil {
			return list.reload, err // an account stays if only its sign-in failed
		}
		return func() tea.Cmd {
			m.notice = told
			return m.backTo(list)
		}, nil
	})
}
