package menu

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
)

// self is a command of this same binary, for what only package cli knows how to do.
func (m *menu) self(ctx context.Context, args []string) *exec.Cmd {
	path, err := os.Executable()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Err = m.workspace, cmp.Or(err, cmd.Err)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Second // a browser that a sign-in opened may hold its streams
	return cmd
}

// hmz runs a command unseen. Secrets go in stdin, since anyone can read arguments.
func (m *menu) hmz(ctx context.Context, stdin string, args ...string) (printed, told string, err error) {
	var out, errOut strings.Builder
	cmd := m.self(ctx, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), cause(err, errOut.String())
}

// cause prefers a command's own last words to its exit status.
func cause(err error, told string) error {
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(told), "\n")
	if told = strings.Join(lines[max(len(lines)-12, 0):], "\n"); told == "" {
		return err
	}
	if _, message, found := strings.Cut(told, ": error: "); found && len(lines) == 1 {
		told = message
	}
	return errors.New(told)
}

// handOver gives a command the terminal, and then goes back to a list.
func (m *menu) handOver(list *page, notice string, args ...string) tea.Cmd {
	var told strings.Builder
	cmd := m.self(m.ctx, args)
	cmd.Stderr = io.MultiWriter(&told, os.Stderr) // the menu will cover what it printed
	return tea.ExecProcess(cmd, func(err error) tea.Msg {
		return finished{m, func() tea.Cmd {
			m.fault, m.notice = cause(err, told.String()), notice
			return m.backTo(list)
		}}
	})
}
