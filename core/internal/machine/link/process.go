package link

import (
	"context"
	"io"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

// statusLost is the status of a process whose link was lost. ssh uses the same number.
const statusLost = 255

// A startCall starts a process, and the far end then sends reports on it. Closing the call stops the process.
type startCall struct {
	ID         int64
	Argv, Env  []string
	Dir, Files string
	Fence      *fence.Policy
	Layout     *layout.Request
	Grafts     []fence.Graft
	Removes    []string
}

// An attachCall stays open as the standard input and output of the process that the startCall with this ID starts.
type attachCall struct{ ID int64 }

// A probeCall signals a running process, marks it idle or busy, or sweeps for it. With none of those
// set, it asks for its CPU time.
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

// A report is one event of a far process. The first has Begun, and the last has Ended.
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
	start := startCall{
		ID: p.id, Argv: command.Argv, Env: command.Env, Dir: command.Dir, Files: command.Files,
		Fence: command.Fence, Layout: command.Layout, Grafts: command.Grafts, Removes: command.Removes,
	}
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

// follow passes on the reports of the process until it ends. It sends the outcome of the start to begun.
func (p *process) follow(begun chan<- error) {
	defer close(p.done)
	defer p.control.Close()
	var once sync.Once
	for {
		var r report
		if err := p.control.decoder.Decode(&r); err != nil {
			err = p.link.explainError(err)
			p.status = statusLost
			once.Do(func() { begun <- err })
			return
		}
		switch {
		case r.Begun:
			err := r.Fault.err()
			once.Do(func() { begun <- err })
			if err != nil {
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

// Read waits for the status before it reports the end of the output, so that a lost link is an error
// and not a short output.
func (p *process) Read(buffer []byte) (int, error) {
	n, err := p.streams.Read(buffer)
	if err == nil {
		return n, nil
	}
	<-p.done
	if p.status == statusLost && p.link.Lost() {
		return n, p.link.explainError(errCut)
	}
	return n, err
}

func (p *process) Write(data []byte) (int, error) { return p.streams.Write(data) }
func (p *process) CloseInput() error              { return p.streams.CloseWrite() }
func (p *process) Stop()                          { _ = p.control.CloseWrite() }
func (p *process) Done() <-chan struct{}          { return p.done }
func (p *process) Status() int                    { return p.status }
func (p *process) Close() error                   { return p.streams.Close() }
func (p *process) CPUTime() time.Duration         { return p.probe(probeCall{}).CPU }
func (p *process) Sweep() bool                    { return !p.probe(probeCall{Sweep: true}).Lapsed }
func (p *process) SetIdle(idle bool)              { p.probe(probeCall{Idle: idle, Busy: !idle}) }
func (p *process) Signal(signal syscall.Signal)   { p.probe(probeCall{Signal: signal}) }

func (p *process) probe(call probeCall) (found probed) {
	call.ID = p.id
	_ = p.link.ask(context.Background(), call, &found) // if the link is lost, the process has ended
	return found
}

// A jobsCall asks for the background jobs of a running process.
type jobsCall struct{ ID int64 }

func (c jobsCall) serve(s *server, _ *conn) (any, error) {
	if process := s.process(c.ID); process != nil {
		return process.Jobs(), nil
	}
	return []string{}, nil
}

func (p *process) Jobs() (names []string) {
	_ = p.link.ask(context.Background(), jobsCall{p.id}, &names) // if the link is lost, the process has ended
	return names
}

// An attachment passes the stream of an attachCall to the startCall with the same ID, which closes
// released when it is done with it.
type attachment struct {
	*conn
	released chan struct{}
}

func (s *server) attachments(id int64) chan attachment {
	queue, _ := s.streams.LoadOrStore(id, make(chan attachment, 1))
	return queue.(chan attachment)
}

func (a attachCall) serve(s *server, c *conn) (any, error) {
	released := make(chan struct{})
	s.attachments(a.ID) <- attachment{c, released}
	select {
	case <-released:
	case <-s.ctx.Done():
	}
	return nil, nil //nolint:nilnil // no reply
}

type stderrReports struct{ *conn }

func (c stderrReports) Write(data []byte) (int, error) {
	_ = c.send(report{Stderr: data}) // a failure of the link must not become a write error for the process
	return len(data), nil
}

func (start startCall) serve(s *server, c *conn) (any, error) {
	var streams attachment
	select {
	case streams = <-s.attachments(start.ID):
		defer close(streams.released)
		s.streams.Delete(start.ID)
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
	// Errors in sending a report are ignored: they mean that the link is lost, and nobody is left to tell.
	process, err := s.local.Start(s.ctx, machine.Command{
		Argv: start.Argv, Dir: start.Dir, Env: start.Env, Stderr: stderrReports{c},
		Fence: start.Fence, Layout: start.Layout, Files: start.Files, Grafts: start.Grafts, Removes: start.Removes,
		Blocked: func(host string) { _ = c.send(report{Blocked: host}) },
		Tell: func(notice machine.Notice) {
			if c.send(report{Notice: notice}) != nil && notice.Undone != nil {
				s.local.Fences.Sweeper.Postpone(*notice.Undone)
			}
		},
	})
	if err == nil {
		s.processes.Store(start.ID, process)
		defer s.processes.Delete(start.ID)
	}
	_ = c.send(report{Begun: true, Fault: faultOf(err)})
	if err != nil {
		return nil, nil //nolint:nilnil,nilerr // the report was the reply
	}
	defer process.Close()
	go supply(process, streams.conn)
	// The status is reported at once, even if the near end has not read all of the output.
	var reporting sync.WaitGroup
	reporting.Go(func() {
		<-process.Done()
		_ = c.send(report{Ended: true, Status: process.Status()})
	})
	_ = machine.Relay(s.untilHangUp(c), process, streams.conn) // the near end sees the link fail
	reporting.Wait()
	return nil, nil //nolint:nilnil // the reports were the reply
}

// supply gives a process its input, and discards what the process no longer takes. It closes
// the input only if all of it arrived, so that half an input cannot pass for the whole.
func supply(process machine.Process, input io.Reader) {
	_, _ = io.Copy(process, input)
	if _, err := io.Copy(io.Discard, input); err == nil {
		_ = process.CloseInput()
	}
}

func (p probeCall) serve(s *server, _ *conn) (any, error) {
	var found probed
	switch process := s.process(p.ID); {
	case process == nil:
	case p.Signal != 0:
		process.Signal(p.Signal)
	case p.Idle || p.Busy:
		process.SetIdle(p.Idle)
	case p.Sweep:
		found.Lapsed = !process.Sweep()
	default:
		found.CPU = process.CPUTime()
	}
	return found, nil
}

// process returns the process of a startCall, or nil if it has ended.
func (s *server) process(id int64) machine.Process {
	stored, _ := s.processes.Load(id)
	process, _ := stored.(machine.Process)
	return process
}
