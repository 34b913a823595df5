package cli

import (
	"context"
	"errors"
	"io"
	"syscall"

	"hmz.local/sdk/plugin/failure"
)

// A lifeline is a run's stdout. The first write that fails stops the run, and
// the rest are dropped, so that the run can still end in good order.
type lifeline struct {
	out  io.Writer
	stop context.CancelCauseFunc
	err  error
}

// through returns a writer to the run's stdout. filter is applied to what is written to a terminal.
func (l *lifeline) through(filter func(string) string) io.Writer {
	out := guarded(l.out, filter)
	return writerFunc(func(p []byte) (int, error) {
		if l.err != nil {
			return len(p), nil
		}
		if _, err := out.Write(p); errors.Is(err, syscall.EPIPE) {
			l.fail(failure.New(failure.Stopped, "standard output was closed"))
		} else if err != nil {
			l.fail(failure.New(failure.Stopped, "standard output is lost: %v", err))
		}
		return len(p), nil
	})
}

func (l *lifeline) fail(err error) {
	l.err = err
	l.stop(err)
}
