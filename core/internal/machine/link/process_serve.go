package link

import (
	"io"
	"sync"

	"hmz.local/core/internal/machine"
)

// An attachment hands a call over to the start that it belongs to.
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
	_ = c.send(report{Stderr: data}) // the process must not see the link fail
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
	// A report that cannot be sent has no reader left.
	process, err := s.local.Start(s.ctx, machine.Command{
		Argv: start.Argv, Dir: start.Dir, Env: start.Env, Stderr: stderrReports{c},
		Fence: start.Fence, Layout: start.Layout, Files: start.Files, Grafts: start.Grafts,
		Blocked: func(host string) { _ = c.send(report{Blocked: host}) },
		Tell: func(notice machine.Notice) {
			if c.send(report{Notice: notice}) != nil && notice.Undone != nil {
				s.local.Site.Sweeper.Postpone(*notice.Undone)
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
	switch process, running := s.processes.Load(p.ID); {
	case !running:
		return probed{}, nil
	case p.Signal != 0:
		process.(machine.Process).Signal(p.Signal)
		return probed{}, nil
	case p.Idle || p.Busy:
		process.(machine.Process).SetIdle(p.Idle)
		return probed{}, nil
	case p.Sweep:
		return probed{Lapsed: !process.(machine.Process).Sweep()}, nil
	default:
		return probed{CPU: process.(machine.Process).CPUTime()}, nil
	}
}
