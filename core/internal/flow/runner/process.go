package runner

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

const (
	// lastWords is how many bytes of a runner's standard error are kept for the message about its end.
	lastWords = 4096
	// exitWait is how long a runner that has closed its output gets to exit by itself.
	exitWait = 2 * time.Second
)

// A process is a runner under a supervisor.
type process struct {
	machine.Process

	name    string
	stderr  machine.Excerpt
	drained atomic.Bool           // its output has come to an end
	cause   atomic.Pointer[error] // why hmz has ended it early
	after   []func()              // to call once it has ended
	close   func() error
}

// Start runs a command of r on a machine. The process outlives ctx, since a stopped flow may still clean up.
func Start(ctx context.Context, on machine.Machine, r *Runner, command machine.Command) (Process, error) {
	p, err := start(ctx, on, r, command)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func start(ctx context.Context, on machine.Machine, r *Runner, command machine.Command) (_ *process, err error) {
	if err := r.Unchanged(); err != nil {
		return nil, failure.New(failure.Denied, "%v", err)
	}
	p := &process{name: r.Language, stderr: machine.Excerpt{Tail: lastWords}}
	p.close = sync.OnceValue(p.end)
	command.Stderr = &p.stderr
	p.Process, err = on.Start(ctx, command)
	return p, err
}

// stopWith ends the process when ctx ends, and makes ctx's cause the error of Read and Close.
func (p *process) stopWith(ctx context.Context) {
	release := context.AfterFunc(ctx, func() {
		p.cause.Store(new(context.Cause(ctx)))
		p.Stop()
	})
	p.after = append(p.after, func() { release() })
}

func (p *process) Read(buffer []byte) (int, error) {
	n, err := p.Process.Read(buffer)
	if errors.Is(err, io.EOF) {
		p.drained.Store(true)
		if cause := p.cause.Load(); cause != nil {
			return n, *cause
		}
	}
	return n, err
}

// Busy returns the processor time that the runner's own process has used, or 0 if that is unknown.
func (p *process) Busy() time.Duration {
	if local, ok := p.Process.(interface{ OwnCPUTime() time.Duration }); ok {
		return local.OwnCPUTime()
	}
	return 0
}

// Close implements [Process].
func (p *process) Close() error { return p.close() }

func (p *process) end() error {
	byItself := p.hasEnded()
	if !byItself {
		p.Signal(syscall.SIGKILL) // it has had its time to clean up, and may be spinning
	}
	p.Stop()
	<-p.Done()
	p.Process.Close()
	for _, do := range p.after {
		do()
	}
	if cause := p.cause.Load(); cause != nil {
		return *cause
	}
	if !byItself || p.Status() == 0 {
		return nil
	}
	return p.crash()
}

func (p *process) hasEnded() bool {
	select {
	case <-p.Done():
		return true
	default:
	}
	if !p.drained.Load() {
		return false
	}
	select {
	case <-p.Done():
		return true
	case <-time.After(exitWait):
		return false
	}
}

// crash says how the runner ended.
func (p *process) crash() error {
	said := strings.TrimSpace(strings.ToValidUTF8(p.stderr.String(), "?"))
	if said != "" {
		said = ":\n" + said
	}
	const signalled = 128
	if status := p.Status(); status > signalled {
		return failure.New(failure.Failed, "the %s runner was killed by signal %d%s", p.name, status-signalled, said)
	}
	return failure.New(failure.Failed, "the %s runner exited with status %d%s", p.name, p.Status(), said)
}
