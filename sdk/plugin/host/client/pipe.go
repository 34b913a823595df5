package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/wire"
)

// startProcess starts a CLI for the adapter and joins its streams to a Pipe.
// The process ends with the session.
func (s *Session) startProcess(ctx context.Context, id uint64, command plugin.Command) error {
	pipe, err := s.adapter.rpc.Pipe(s.ctx)
	if err != nil {
		return err
	}
	process, err := s.host.Start(ctx, command)
	if err != nil {
		return errors.Join(err, pipe.CloseSend())
	}
	s.processes.add(id, process)
	s.workers.Go(func() { feedInput(pipe, process) })
	s.workers.Go(func() {
		defer context.AfterFunc(s.ctx, process.Stop)()
		sendOutput(pipe, id, process)
		process.Close()
		s.processes.remove(id)
	})
	return nil
}

// sendOutput returns once the process has ended. It reads on when the adapter
// is gone, so that a CLI on its way out never blocks on a full pipe.
func sendOutput(pipe wire.Adapter_PipeClient, id uint64, process Process) {
	_ = pipe.Send(&wire.Output{Output: &wire.Output_Process{Process: id}})
	buffer := make([]byte, 64<<10)
	var readErr error
	for readErr == nil {
		var n int
		n, readErr = process.Read(buffer)
		if n > 0 {
			_ = pipe.Send(&wire.Output{Output: &wire.Output_Data{Data: bytes.Clone(buffer[:n])}})
		}
	}
	if !errors.Is(readErr, io.EOF) {
		// With no Exit, the adapter sees that the output is not whole.
		_ = pipe.CloseSend()
		process.Stop()
		<-process.Done()
		return
	}
	<-process.Done()
	exit := process.Exit()
	_ = pipe.Send(&wire.Output{Output: &wire.Output_Exit{Exit: &wire.Exit{Status: int32(exit.Status), Stderr: wire.Text(exit.Stderr)}}})
}

// feedInput drops what a process no longer takes; its exit tells the adapter why.
func feedInput(pipe wire.Adapter_PipeClient, process Process) {
	for {
		input, err := pipe.Recv()
		if err != nil {
			return
		}
		if len(input.GetData()) > 0 {
			_, _ = process.Write(input.GetData())
		}
		if input.GetClose() {
			_ = process.CloseInput()
		}
	}
}

// A processTable holds a session's processes by the call that started them.
type processTable struct {
	mu   sync.Mutex
	byID map[uint64]Process // nil until the first one starts
}

func (t *processTable) add(id uint64, process Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[uint64]Process{}
	}
	t.byID[id] = process
}

func (t *processTable) remove(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, id)
}

func (t *processTable) stop(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if process, ok := t.byID[id]; ok {
		process.Stop()
	}
}

// allExited reports whether there have been processes and none is left.
func (t *processTable) allExited() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, process := range t.byID {
		select {
		case <-process.Done():
		default:
			return false
		}
	}
	return t.byID != nil
}
