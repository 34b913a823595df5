package setup

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Self is a command of this same binary, for what only package cli knows how to do.
func Self(ctx context.Context, workspace string, args []string) *exec.Cmd {
	path, err := os.Executable()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Err = workspace, cmp.Or(err, cmd.Err)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Second // a browser that a sign-in opened may hold its streams
	return cmd
}

// Hmz runs a command unseen. Secrets go in stdin, since anyone can read arguments.
func Hmz(ctx context.Context, workspace, stdin string, args ...string) (printed, told string, err error) {
	var out, errOut strings.Builder
	cmd := Self(ctx, workspace, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), Cause(err, errOut.String())
}

// Cause prefers a command's own last words to its exit status.
func Cause(err error, told string) error {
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
