package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"hmz.local/sdk/plugin"
)

// MaxManifest is the most that `describe` may print.
const MaxManifest = 1 << 20

// A ProtocolError reports an adapter that speaks another version of the protocol.
type ProtocolError struct{ Speaks int }

func (e *ProtocolError) Error() string {
	older := "the adapter"
	if e.Speaks > plugin.Protocol {
		older = "hmz"
	}
	return fmt.Sprintf("it speaks adapter protocol %d and this hmz speaks %d; update %s", e.Speaks, plugin.Protocol, older)
}

// Describe returns what the adapter at path prints for `describe`.
func Describe(ctx context.Context, path string) ([]byte, error) {
	printed, err := Query(ctx, scrubbedEnv(), path, "describe")
	if err != nil {
		return nil, fmt.Errorf("`describe` %w", err)
	}
	return printed, nil
}

// ParseManifest reads and checks what [Describe] returned.
func ParseManifest(printed []byte) (plugin.Manifest, error) {
	var manifest plugin.Manifest
	err := json.Unmarshal(printed, &manifest)
	switch {
	case manifest.Protocol != 0 && manifest.Protocol != plugin.Protocol:
		err = &ProtocolError{Speaks: manifest.Protocol}
	case err != nil:
		err = fmt.Errorf("`describe` printed no manifest: %w", err)
	case manifest.Protocol == 0:
		err = errors.New("`describe` printed a manifest with no protocol")
	default:
		err = manifest.Validate()
	}
	return manifest, err
}

// Query runs a program that should print a little and exit, and returns its
// standard output. The error completes a sentence about the program.
func Query(ctx context.Context, env []string, path string, args ...string) ([]byte, error) {
	return query(ctx, env, "", MaxManifest, path, args)
}

func query(ctx context.Context, env []string, input string, limit int, path string, args []string) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := &head{limit: limit, overflow: func() {
		cancel(fmt.Errorf("printed more than %d MiB; update it, or tell its author", limit>>20))
	}}
	stderr := &head{limit: 1 << 10}

	command := exec.CommandContext(ctx, path, args...)
	command.Env = env
	command.Dir = "/"
	command.Stdout, command.Stderr = stdout, stderr
	if input != "" {
		command.Stdin = strings.NewReader(input)
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second // a child may keep the pipe open, but a busy machine needs time to read it

	switch err := command.Run(); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, errors.New("did not answer in time")
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("failed (%w)%s", err, stderr.quote())
	}
	return stdout.bytes(), nil
}

// scrubbedEnv returns all of the host's environment that an adapter gets. None of these variables holds a key.
func scrubbedEnv() []string {
	env := []string{}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "LANG", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
