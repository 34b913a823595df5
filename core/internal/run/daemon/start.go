// Package daemon starts runs that outlive their terminal. Each is a process of
// its own, which needs nothing from the daemon: that only keeps the list of this
// machine's live runs, and clears up after those that are killed.
package daemon

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// Held reports whether [Start] keeps runs in this process, as HUMANIZE_DAEMON=off asks.
func Held() bool {
	return slices.Contains([]string{"off", "0", "no"}, strings.ToLower(strings.TrimSpace(os.Getenv("HUMANIZE_DAEMON"))))
}

// Start begins a run whose questions wait for a front end, and returns once its
// epic exists. request.Sink gets the events up to then, and request.Human is not
// used. Ending ctx before then stops the run, and afterwards does nothing.
func Start(ctx context.Context, request plan.Request) (epic.Summary, error) {
	if Held() {
		return hold(ctx, request)
	}
	return Detach(ctx, request, "")
}

// Detach is [Start] in a new process, whatever HUMANIZE_DAEMON says. Unless result
// is "", the run replaces that file with its closing object.
func Detach(ctx context.Context, request plan.Request, result string) (epic.Summary, error) {
	sink := request.Sink
	if sink == nil {
		sink = event.SinkFunc(func([]event.Event) error { return nil })
	}
	request.Sink, request.Human = nil, nil // neither can be sent to another process
	dir, err := launch(ctx, order{Request: request, Result: result, HasBranch: request.Branch != nil}, sink)
	if err != nil {
		return epic.Summary{}, err
	}
	if err := ensureDaemon(context.WithoutCancel(ctx)); err != nil {
		_ = sink.Write([]event.Event{{At: time.Now(), Kind: event.Note, Text: "the run goes on without the daemon: " + err.Error()}})
	}
	return epic.Open(dir)
}

// launch starts the process that hosts a run, and returns the folder of its epic. The order goes
// through a pipe, since it may hold secrets.
func launch(ctx context.Context, o order, sink event.Sink) (dir string, err error) {
	ordersOut, orders, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer orders.Close()
	reports, reportsIn, err := os.Pipe()
	if err != nil {
		return "", errors.Join(err, ordersOut.Close())
	}
	defer reports.Close()
	host, err := spawn(hostVerb, nil, ordersOut, reportsIn)
	if err = errors.Join(err, ordersOut.Close(), reportsIn.Close()); err != nil {
		return "", fmt.Errorf("cannot start the run's process: %w", err)
	}
	stop := func() { _ = host.Signal(syscall.SIGTERM) }
	keep := context.AfterFunc(ctx, stop)
	defer keep()

	err = gob.NewEncoder(orders).Encode(o)
	for in := gob.NewDecoder(reports); err == nil; {
		var got report
		err = in.Decode(&got)
		switch {
		case err != nil:
		case got.Dir == "" && got.Refusal == "":
			_ = sink.Write(got.Events) // losing the progress is no reason to lose the run
		case !keep(): // ctx has ended, and the run has been told to stop
			return "", context.Cause(ctx)
		case got.Refusal != "":
			return "", errors.New(got.Refusal)
		default:
			return got.Dir, nil
		}
	}
	stop()
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	machine, _ := paths.Machine() // spawn has checked it
	return "", fmt.Errorf("the run's process ended before the run began (%w); see %s", err, filepath.Join(machine, logFile))
}

// spawn starts this program again in a session of its own, with files from
// descriptor 3 on. A nil env is this process's.
func spawn(verb string, env []string, files ...*os.File) (*os.Process, error) {
	machine, err := paths.Machine()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := openLog(filepath.Join(machine, logFile))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := &exec.Cmd{
		Path: self, Args: invocation(verb), Env: env, Stdout: log, Stderr: log, ExtraFiles: files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go cmd.Wait() //nolint:errcheck // only so that it leaves no zombie
	return cmd.Process, nil
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// held has the runs that this process carries out itself. A key is a channel that closes
// at the run's end, and its value stops the run.
var held sync.Map

// hold is [Start] in this process.
func hold(ctx context.Context, request plan.Request) (epic.Summary, error) {
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	keep := context.AfterFunc(ctx, func() { stop(context.Cause(ctx)) })
	over := make(chan struct{})
	settled := make(chan report, 1)
	held.Store(over, stop)
	request.Variables.Adopt = nil // this process may have other runs
	go func() {
		defer close(over)
		defer held.Delete(over)
		defer stop(nil)
		carry(running, request, func(r report) {
			if r.Events == nil {
				settled <- r
			} else if request.Sink != nil {
				_ = request.Sink.Write(r.Events) // losing the progress is no reason to lose the run
			}
		})
	}()
	switch got := <-settled; {
	case !keep():
		return epic.Summary{}, context.Cause(ctx)
	case got.Refusal != "":
		return epic.Summary{}, errors.New(got.Refusal)
	default:
		return epic.Open(got.Dir)
	}
}

// StopHeld stops the runs that this process holds, and waits for their ends or
// for ctx's. Call it before exiting. They can be resumed.
func StopHeld(ctx context.Context) error {
	for _, stop := range held.Range {
		stop.(context.CancelCauseFunc)(failure.New(failure.Stopped, "the hmz that held it has left"))
	}
	for over := range held.Range {
		select {
		case <-over.(chan struct{}):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
