package link

import (
	"context"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

// statusLost is that of a process whose link was lost, as ssh has it.
const statusLost = 255

// A startCall is followed by reports. Closing it stops the process.
type startCall struct {
	ID         int64
	Argv, Env  []string
	Dir, Files string
	Fence      *fence.Policy
	Layout     *layout.Request
	Grafts     []fence.Graft
}

// An attachCall goes on as the standard input and output of a start.
type attachCall struct{ ID int64 }

// A probeCall asks about a running process.
type probeCall struct {
	ID         int64
	Sweep      bool
	Idle, Busy bool
	Signal     syscall.Signal
}

type probed struct {
	CPU    time.Duration
	Lapsed bool
}

// A report has one of its fields. The first says how the start went.
type report struct {
	Begun   bool
	Fault   fault
	Stderr  []byte
	Blocked string
	Notice  machine.Notice
	Ended   bool
	Status  int
}

// Start implements [machine.Machine].
func (m Machine) Start(ctx context.Context, command machine.Command) (machine.Process, error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return nil, err
	}
	p := &process{link: l, id: l.starts.Add(1), command: command, done: make(chan struct{})}
	start := startCall{ID: p.id, Argv: command.Argv, Env: command.Env, Dir: command.Dir, Files: command.Files, Fence: command.Fence, Layout: command.Layout, Grafts: command.Grafts}
	if p.control, err = l.begin(start); err != nil {
		return nil, err
	}
	if p.streams, err = l.begin(attachCall{p.id}); err != nil {
		return nil, err
	}
	begun := make(chan error, 1)
	go p.follow(begun)
	select {
	case err = <-begun:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.Stop()
		p.Close()
		return nil, err
	}
	return p, nil
}

type process struct {
	link             *Link
	id               int64
	command          machine.Command
	control, streams *conn
	done             chan struct{}
	status           int
}

func (p *process) follow(begun chan<- error) {
	defer close(p.done)
	defer p.control.Close()
	var once sync.Once
	for {
		var r report
		if err := p.control.decoder.Decode(&r); err != nil {
			err, p.status = p.link.blame(err), statusLost
			once.Do(func() { begun <- err })
			return
		}
		switch {
		case r.Begun:
			if once.Do(func() { begun <- r.Fault.err() }); r.Fault.err() != nil {
				return
			}
		case r.Ended:
			p.status = r.Status
			return
		case r.Blocked != "" && p.command.Blocked != nil:
			p.command.Blocked(r.Blocked)
		case r.Notice.Text != "" && p.command.Tell != nil:
			p.command.Tell(r.Notice)
		case p.command.Stderr != nil:
			_, _ = p.command.Stderr.Write(r.Stderr)
		}
	}
}

// Read ends only once the status has come, so that a link which is lost in between is an error.
func (p *process) Read(buffer []byte) (int, error) {
	n, err := p.streams.Read(buffer)
	if err == nil {
		return n, nil
	}
	if <-p.done; p.status == statusLost && p.link.Lost() {
		return n, p.link.blame(errCut)
	}
	return n, err
}

func (p *process) Write(data []byte) (int, error) { return p.streams.Write(data) }
func (p *process) CloseInput() error              { return p.streams.CloseWrite() }
func (p *process) Stop()                          { _ = p.control.CloseWrite() }
func (p *process) Done() <-chan struct{}          { return p.done }
func (p *process) Status() int                    { return p.status }
func (p *process) Close() error                   { return p.streams.Close() }
func (p *process) CPUTime() time.Duration         { return p.probe(false).CPU }
func (p *process) Sweep() bool                    { return !p.probe(true).Lapsed }

func (p *process) SetIdle(idle bool) {
	_ = p.link.ask(context.Background(), probeCall{ID: p.id, Idle: idle, Busy: !idle}, new(probed)) // a lost process has ended
}

func (p *process) Signal(signal syscall.Signal) {
	_ = p.link.ask(context.Background(), probeCall{ID: p.id, Signal: signal}, new(probed)) // a lost process has ended
}

func (p *process) probe(sweep bool) (found probed) {
	_ = p.link.ask(context.Background(), probeCall{ID: p.id, Sweep: sweep}, &found) // a lost process has nothing to tell
	return found
}
