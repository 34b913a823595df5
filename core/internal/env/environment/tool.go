package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"hmz.local/core/internal/machine"
)

// shell runs a script outside any fence, so it must follow no link of an agent's.
func (e *Environment) shell(ctx context.Context, script string, args ...string) error {
	return e.outside().shell(ctx, script, args...)
}

// An exitError is a tool's own complaint.
type exitError struct {
	status int
	said   string
}

func (e *exitError) Error() string { return e.said }

// statusOf returns 0 unless err is a tool's exit with another status.
func statusOf(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	return 0
}

func (e *Environment) tool(ctx context.Context, command machine.Command, stdin io.Reader, stdout io.Writer) error {
	if stdin == nil {
		stdin = strings.NewReader("")
	}
	said := &machine.Excerpt{Head: 1 << 10, Tail: 1 << 10}
	command.Stderr = said
	status, err := machine.Feed(ctx, e.Machine, command, stdin, stdout)
	if err != nil || status == 0 {
		return err
	}
	if text := strings.TrimSpace(said.String()); text != "" {
		return &exitError{status, text}
	}
	return &exitError{status, fmt.Sprintf("%s exited with status %d", command.Argv[0], status)}
}

// purge defines a shell function that also removes read-only folders, such as a
// Go module cache.
const purge = `purge() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" || true; rm -rf "$@"; }; }` + "\n"

func (e *Environment) purge(ctx context.Context, dirs ...string) error {
	return e.shell(ctx, purge+`purge "$@"`, dirs...)
}

// copyTree defines a shell function that shares blocks where cp and the disk can.
const copyTree = `copy() {
	if cp --reflink=auto --version >/dev/null 2>&1; then cp -a --reflink=auto "$@"; else cp -a "$@"; fi
}
`
