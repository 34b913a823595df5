package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

const (
	askTimeout   = time.Minute      // for a command that only asks, or removes
	startTimeout = 10 * time.Minute // for one that may fetch an image
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// command returns a child process in a session of its own, so that it has no
// terminal to prompt on, and Ctrl-C reaches only hmz.
func command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second // a shared ssh connection may keep the pipes open
	if cmd.Err != nil {
		cmd.Err = failure.New(failure.Missing, "%s is not on PATH; install it on this machine", program)
	}
	return cmd
}

// ask runs a short command and returns what it printed.
func ask(ctx context.Context, cmd *exec.Cmd) (string, error) { return output(ctx, askTimeout, cmd) }

// output runs cmd for at most limit, and returns its standard output even if it
// failed. The error holds an excerpt of its standard error.
func output(ctx context.Context, limit time.Duration, cmd *exec.Cmd) (string, error) {
	var out bytes.Buffer
	words := &machine.Excerpt{Head: 500, Tail: 1500}
	cmd.Stdout = &out
	cmd.Stderr = words
	if err := cmp.Or(ctx.Err(), cmd.Err); err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(timed, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })()
	err := cmd.Wait()
	text := strings.TrimSpace(out.String())
	program := filepath.Base(cmd.Path)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return text, nil
	case ctx.Err() != nil:
		return text, ctx.Err()
	case timed.Err() != nil:
		return text, failure.New(failure.Dropped, "%s gave no answer in %s", program, limit)
	}
	said := strings.Join(strings.Fields(words.String()), " ")
	return text, errors.New(strings.TrimSuffix(cmp.Or(said, program+": "+err.Error()), "."))
}

// advise turns a program's error into a [failure.Error] that ends with the next step.
// It returns nil, a cancellation and an error that has a kind already as they are.
func advise(err error, kind failure.Kind, next string) error {
	if _, known := errors.AsType[*failure.Error](err); known || err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return failure.New(kind, "%s; %s", err, next)
}

// says reports whether err holds one of the phrases, which are in lower case.
func says(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(err.Error()), phrase) })
}

// poll calls try, ever less often, until it is done or fails.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// untilEmpty waits until a listing prints nothing.
func untilEmpty(ctx context.Context, what string, listing func() *exec.Cmd) error {
	deadline := time.Now().Add(askTimeout)
	return poll(ctx, func() (bool, error) {
		left, err := ask(ctx, listing())
		if err == nil && left != "" && time.Now().After(deadline) {
			err = fmt.Errorf("%s has not ended after %s", what, askTimeout)
		}
		return left == "", err
	})
}

// environ returns hmz's variables whose names pass keep.
func environ(keep func(name string) bool) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !keep(name)
	})
}

// option returns --name=value, or nothing if value is "". It is one word, so that
// a value with a leading dash is not taken for a flag.
func option(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{"--" + name + "=" + value}
}

// localPath expands a leading ~.
func localPath(path string) string {
	path, _ = paths.Expand(path) // if the home is unknown, the program that gets the path reports it as missing
	return path
}
