package machine

import (
	"context"
	"io"
	"strings"
	"sync"

	"hmz.local/sdk/plugin/failure"
)

// Relay copies a process's output to stdout, and returns once the process is done. It stops
// the process when ctx ends or the copying fails. The caller supplies the input, and closes the process.
func Relay(ctx context.Context, process Process, stdout io.Writer) error {
	defer context.AfterFunc(ctx, process.Stop)()
	_, err := io.Copy(stdout, process)
	if err != nil {
		process.Stop()
	}
	<-process.Done()
	return err
}

// Run runs a command with no input to its end, and returns its status. When ctx
// ends first, Run stops the command and returns ctx's cause.
func Run(ctx context.Context, on Machine, command Command, stdout io.Writer) (int, error) {
	return Feed(ctx, on, command, strings.NewReader(""), stdout)
}

// Feed is [Run] with an input, which must come to an end.
func Feed(ctx context.Context, on Machine, command Command, stdin io.Reader, stdout io.Writer) (int, error) {
	process, err := on.Start(ctx, command)
	if err != nil {
		return 0, err
	}
	defer process.Close()
	var feeding sync.WaitGroup
	defer feeding.Wait()
	feeding.Go(func() { supply(process, stdin) })
	err = Relay(ctx, process, stdout)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return process.Status(), err
}

// Attach runs a command on hmz's own standard streams, as a shell would. It does not wait for the
// end of stdin, which may be a terminal. A command that was stopped, because ctx ended or stdout
// was closed, still returns its status. After the start, only a lost link is an error.
func Attach(ctx context.Context, on Machine, command Command, stdin io.Reader, stdout io.Writer) (int, error) {
	process, err := on.Start(ctx, command)
	if err != nil {
		return 0, err
	}
	defer process.Close()
	go supply(process, stdin)
	if err := Relay(ctx, process, stdout); failure.KindOf(err) == failure.Dropped {
		return 0, err
	}
	return process.Status(), nil
}

// supply ignores errors: both steps fail if the process ends first, and then its status says why.
func supply(process Process, stdin io.Reader) {
	_, _ = io.Copy(process, stdin)
	_ = process.CloseInput()
}
