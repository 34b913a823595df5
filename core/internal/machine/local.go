package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/supervisor"
	"hmz.local/sdk/plugin/failure"
)

// Local is this machine.
type Local struct {
	// Held, if set, stays open in every supervisor, so that a lock on it lasts
	// until the last process of the run is gone.
	Held *os.File
	// Site is needed for PrivateDir, and for a command with a Layout.
	Site *layout.Site
}

// Start implements [Machine].
func (l Local) Start(ctx context.Context, command Command) (Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if l.Site != nil && command.Layout == nil {
		l.Site.Sweeper.SweepIn(command.Dir)
	}
	guard := new(guard)
	var refusal error
	defer func() {
		for _, view := range command.views {
			syscall.Close(view.FD)
		}
	}()
	started, err := l.start(&command, func() error {
		if command.Layout != nil {
			refusal = l.lay(&command, guard)
		}
		if refusal == nil {
			refusal = graft(&command)
		}
		return refusal
	}, guard)
	if err != nil {
		guard.end()
	}
	switch {
	case refusal != nil:
		return nil, refusal
	case errors.Is(err, syscall.E2BIG):
		return nil, failure.New(failure.Limit, "the arguments and variables of %s are too long for this system; pass the text in a file", command.Argv[0])
	case errors.Is(err, os.ErrNotExist):
		return nil, failure.New(failure.NotFound, "cannot start %s: the folder %s is gone", command.Argv[0], command.Dir)
	case err != nil:
		return nil, fmt.Errorf("cannot start %s: %w", command.Argv[0], err)
	}
	return started, nil
}

func (l Local) start(command *Command, lay func() error, guard *guard) (_ *localProcess, err error) {
	var input, output, lifeline pipe
	for _, p := range []*pipe{&input, &output, &lifeline} {
		if p.read, p.write, err = os.Pipe(); err != nil {
			break
		}
	}
	defer func() {
		closeAll(input.read, output.write, lifeline.read)
		if err != nil {
			closeAll(input.write, output.read, lifeline.write)
		}
	}()
	if err != nil {
		return nil, err
	}
	var sweepLock *os.File
	if command.Layout != nil {
		sweepLock, err = l.Site.Sweeper.Open(l.Held, command.tellUndone)
		if err != nil {
			return nil, fence.Failed(err)
		}
	}
	cmd, err := supervisor.Command(command.Argv, lifeline.read, l.Held, sweepLock)
	if err != nil {
		return nil, err
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Dir, input.read, output.write, command.Stderr
	cmd.WaitDelay = time.Second
	release := func() {}
	if command.Fence == nil && command.Layout == nil && len(command.Grafts) == 0 {
		cmd.Env = command.environ()
		err = cmd.Start()
	} else {
		release, err = startFenced(cmd, command, lay)
	}
	if err != nil {
		return nil, err
	}
	p := &localProcess{pid: cmd.Process.Pid, input: input.write, output: output.read, lifeline: lifeline.write, done: make(chan struct{}), guard: guard}
	go func() {
		_ = cmd.Wait() // the status says it all
		p.status = supervisor.Status(cmd.ProcessState.Sys().(syscall.WaitStatus))
		release()
		guard.end()
		closeAll(p.input, p.lifeline)
		_ = p.output.SetReadDeadline(time.Now())
		close(p.done)
	}()
	return p, nil
}

func (c *Command) environ() []string {
	return append(slices.Clip(c.Env), "PWD="+cmp.Or(c.Fence, new(fence.Policy)).Moved(c.Dir))
}

type pipe struct{ read, write *os.File }

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

type localProcess struct {
	pid                     int // the supervisor's
	input, output, lifeline *os.File
	done                    chan struct{}
	status                  int
	guard                   *guard
	reads                   atomic.Int64 // how often it has had something to say
}

// Read stops waiting once the supervisor has gone, and takes only what the pipe
// already holds: a process that escaped could keep it open for ever.
func (p *localProcess) Read(buffer []byte) (int, error) {
	n, err := p.output.Read(buffer)
	p.reads.Add(1)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := p.output.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (p *localProcess) Write(data []byte) (int, error) { return p.input.Write(data) }
func (p *localProcess) Done() <-chan struct{}          { return p.done }
func (p *localProcess) Status() int                    { return p.status }
func (p *localProcess) Sweep() bool                    { return p.guard.sweep() }
func (p *localProcess) Close() error                   { return p.output.Close() }

func (p *localProcess) CloseInput() error {
	p.guard.wake() // it may do anything as it ends
	return p.input.Close()
}

func (p *localProcess) Stop() {
	p.guard.wake()
	closeAll(p.input, p.lifeline)
}

func (p *localProcess) Signal(signal syscall.Signal) {
	_, _ = p.lifeline.Write([]byte{byte(signal)}) // it may have ended
}

func (p *localProcess) CPUTime() time.Duration {
	_, used := p.census()
	return used
}

// census returns the live processes of the tree, and the time that they have used.
func (p *localProcess) census() (pids []int32, used time.Duration) {
	var seconds float64
	for tree := []*process.Process{{Pid: int32(p.pid)}}; len(tree) > 0; tree = tree[1:] {
		pids = append(pids, tree[0].Pid)
		if times, err := tree[0].Times(); err == nil {
			seconds += times.User + times.System
		}
		tree = append(tree, childrenOf(tree[0])...)
	}
	slices.Sort(pids)
	return pids, time.Duration(seconds * float64(time.Second))
}
