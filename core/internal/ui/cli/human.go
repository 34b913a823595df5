package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/ui/progress"
)

// A human answers a run's questions, one at a time, with lines of standard input.
type human struct {
	printer *progress.Printer
	input   *bufio.Scanner
	live    bool // the input is a terminal, not replies prepared in advance

	// pending delivers the read in flight. A read cannot be called off, so one
	// that outlives its question serves the next.
	pending chan reply
}

type reply struct {
	text string
	err  error
}

func newHuman(in io.Reader, live bool, printer *progress.Printer) *human {
	input := bufio.NewScanner(in)
	input.Buffer(nil, plan.MaxTask)
	return &human{printer: printer, input: input, live: live}
}

// Ask shows a question and returns the next line, or io.EOF once there are none.
func (h *human) Ask(ctx context.Context, text string, options []string) (string, error) {
	// A line that came in between two questions was meant for the earlier one:
	// a late "yes" must not approve something that the person has not seen.
	if h.pending == nil || h.live && len(h.pending) > 0 {
		h.pending = make(chan reply, 1)
		go h.read(h.pending)
	}
	done := h.printer.Prompt(text, options)
	select {
	case got := <-h.pending:
		h.pending = nil
		done(h.live && got.err == nil)
		return got.text, got.err
	case <-ctx.Done():
		done(false)
		return "", context.Cause(ctx)
	}
}

func (h *human) read(to chan<- reply) {
	switch {
	case h.input.Scan():
		to <- reply{text: h.input.Text()}
	case h.input.Err() != nil:
		to <- reply{err: fmt.Errorf("read a reply from standard input: %w", h.input.Err())}
	default:
		to <- reply{err: io.EOF}
	}
}
