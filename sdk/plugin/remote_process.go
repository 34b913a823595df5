package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"hmz.local/sdk/plugin/wire"
)

// Pipe hands a process's streams to the Start that waits for them.
func (s *server) Pipe(stream wire.Adapter_PipeServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	piped, ok := s.starting.Load(first.GetProcess())
	if !ok {
		return errors.New("nobody waits for this process")
	}
	started := &process{stream: stream, ended: make(chan struct{})}
	piped.(chan *process) <- started
	select {
	case <-started.ended:
	case <-stream.Context().Done():
	}
	return nil
}

// A process is the [Process] at the other end of a Pipe.
type process struct {
	stream wire.Adapter_PipeServer
	stop   func()
	ended  chan struct{} // closed once err is set

	writing sync.Mutex

	reading sync.Mutex // guards the fields below
	unread  []byte
	exit    Exit
	err     error
}

func (p *process) Read(buffer []byte) (int, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	for len(p.unread) == 0 {
		if p.err != nil {
			return 0, p.err
		}
		p.receive()
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *process) receive() {
	output, err := p.stream.Recv()
	switch exit := output.GetExit(); {
	case err != nil:
		// Not wrapped: an io.EOF here is no clean end of the output.
		p.err = fmt.Errorf("the CLI's output was cut off: %s", err.Error())
		p.exit = Exit{Status: -1, Stderr: p.err.Error()}
	case exit != nil:
		p.err, p.exit = io.EOF, Exit{Status: int(exit.GetStatus()), Stderr: exit.GetStderr()}
	default:
		p.unread = output.GetData()
		return
	}
	close(p.ended)
}

func (p *process) Write(data []byte) (int, error) {
	// gRPC may read a message after Send has returned, and data is the caller's.
	if err := p.send(&wire.Input{Data: bytes.Clone(data)}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (p *process) CloseInput() error { return p.send(&wire.Input{Close: true}) }

func (p *process) send(input *wire.Input) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	select {
	case <-p.ended:
		return io.ErrClosedPipe
	default:
		return p.stream.Send(input)
	}
}

func (p *process) Stop() { p.stop() }

func (p *process) Wait() Exit {
	_, _ = io.Copy(io.Discard, p) // a read error is in exit too
	<-p.ended
	return p.exit
}
