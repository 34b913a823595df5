package remoteshell

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

const (
	statusTimedOut = 124 // as timeout(1) has it
	statusLost     = 255
)

// A stream passes what is written to it on to a shim.
type stream struct {
	*wire
	kind int
}

func (s stream) Write(data []byte) (int, error) {
	s.send(frame{Kind: s.kind, Data: data})
	return len(data), nil
}

// serve runs one shim's command, which ends if the shim does.
func (t *Server) serve(response http.ResponseWriter, request *http.Request) {
	conn, buffered, err := http.NewResponseController(response).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	ctx, hangUp := context.WithCancel(request.Context())
	defer hangUp()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	w, c := &wire{Decoder: gob.NewDecoder(buffered), out: gob.NewEncoder(conn)}, call{}
	if _, err := io.WriteString(conn, welcome); err != nil || w.Decode(&c) != nil {
		return
	}
	frames := make(chan frame, 16)
	go func() {
		defer close(frames)
		defer hangUp()
		for f := (frame{}); w.Decode(&f) == nil; f = (frame{}) {
			select {
			case frames <- f:
			case <-ctx.Done():
				return
			}
		}
	}()
	status, err := t.answer(ctx, w, c, frames)
	if err != nil {
		fmt.Fprintf(stream{w, errput}, "hmz: %v\n", err)
		if status = cmp.Or(map[failure.Kind]int{failure.Timeout: statusTimedOut, failure.Dropped: statusLost}[failure.KindOf(err)], statusCannotRun); status == statusLost {
			t.Lost(err)
		}
	}
	w.send(frame{Kind: exited, Number: status})
	<-ctx.Done() // to close on unread input would take the status along
}

// answer lets files cross before a command and after it.
func (t *Server) answer(ctx context.Context, w *wire, c call, frames <-chan frame) (status int, err error) {
	cross := func(ctx context.Context) error {
		notices, err := t.cross(context.WithoutCancel(ctx), false)
		for _, notice := range notices {
			fmt.Fprintf(stream{w, errput}, "hmz: %s\n", notice)
		}
		return err
	}
	if err := cross(ctx); err != nil {
		return 0, err
	}
	var j job
	if t.Mirrors != nil && (c.Program == shellShim || c.Program == scriptShim) {
		j, err = t.shellJob(c)
	} else {
		j, err = t.sidecarJob(ctx, c)
	}
	if err != nil {
		return 0, err
	}
	if status, err = t.run(ctx, j, w, frames); failure.KindOf(err) == failure.Dropped {
		return 0, err
	}
	if j.after != nil {
		j.after(w)
	}
	return status, errors.Join(err, cross(ctx))
}

func (t *Server) run(ctx context.Context, j job, w *wire, frames <-chan frame) (int, error) {
	if j.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.timeout, failure.New(failure.Timeout, "%s did not finish within %s", j.Argv[0], j.timeout))
		defer cancel()
	}
	j.Stderr = stream{w, errput}
	process, err := j.on.Start(ctx, j.Command)
	if err != nil {
		return 0, err
	}
	defer process.Close()
	defer t.track(process)()
	inTime := context.AfterFunc(ctx, process.Stop)
	go feed(process, w, frames)
	_, err = io.Copy(stream{w, output}, process)
	if <-process.Done(); !inTime() {
		return 0, context.Cause(ctx)
	}
	return process.Status(), err
}

func feed(process machine.Process, w *wire, frames <-chan frame) {
	for f := range frames {
		switch {
		case f.Kind == signalled:
			process.Signal(syscall.Signal(f.Number))
		case len(f.Data) == 0:
			_ = process.CloseInput() // it may have ended
		default:
			go func() { // so that a signal can pass input which is not being read
				if _, err := process.Write(f.Data); err == nil {
					w.send(frame{Kind: taken})
				}
			}()
		}
	}
}

func (t *Server) track(process machine.Process) (forget func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running[process] = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.running, process)
	}
}
