// Package trace draws an epic as a Chrome trace, which Perfetto opens.
// docs/trace.md describes it.
package trace

import (
	"context"
	"io"
	"strconv"
	"time"

	"hmz.local/core/internal/epic"
	"hmz.local/core/internal/event"
)

// A Report says what a trace lacks.
type Report struct {
	Skipped int // lines that were cut or unknown
}

// Write writes the trace of an epic as it is now: ended, live, unfinished or imported.
func Write(ctx context.Context, summary epic.Summary, w io.Writer) error {
	_, err := WriteReporting(ctx, summary, w)
	return err
}

// WriteReporting is [Write] for a caller that tells the user what is lacking.
func WriteReporting(ctx context.Context, summary epic.Summary, w io.Writer) (Report, error) {
	b := &builder{
		ctx: ctx, summary: summary, last: summary.BeganAt,
		turns: map[int]*turn{}, commands: map[int]*slice{}, byKey: map[[2]string]*session{},
	}
	whole := b.begin(catFlow, summary.Began.Flow, summary.BeganAt, args{Prompt: clip(summary.Began.Task), Error: string(summary.Kind)})
	if err := b.readEvents(); err != nil {
		return b.report, err
	}
	b.closeOpen(whole)
	b.seatTurns()
	other := map[string]string{"workspace": summary.Began.Workspace, "selected": summary.Name, "state": summary.State}
	processes := append([]*process{b.flow(whole)}, b.agents(other)...)
	other["skipped"] = strconv.Itoa(b.report.Skipped)
	return b.report, writeChrome(w, processes, other)
}

type builder struct {
	ctx     context.Context //nolint:containedctx // a builder lasts one call
	summary epic.Summary
	report  Report

	last  time.Time // the latest that anything is known to have happened
	begun []*slice
	spent *event.Usage

	turns    map[int]*turn // by step, as the next
	commands map[int]*slice
	marks    []*slice // of the flow's
	sessions []*session
	byKey    map[[2]string]*session
}

func (b *builder) saw(at time.Time) {
	if at.After(b.last) {
		b.last = at
	}
}

// begin returns a slice that lasts as long as the run, unless it is finished.
func (b *builder) begin(cat, name string, at time.Time, a args) *slice {
	a.Unfinished = true
	s := newSlice(cat, name, at, a)
	b.begun = append(b.begun, s)
	return s
}

func (b *builder) closeOpen(whole *slice) {
	if b.saw(b.summary.EndedAt); b.summary.State == epic.Running {
		b.saw(time.Now())
	}
	if whole.Args.Usage = b.spent; !b.summary.EndedAt.IsZero() {
		whole.finish(b.last)
	}
	for _, s := range b.begun {
		if s.Args.Unfinished {
			s.Dur = max(1, b.last.UnixMicro()-s.Start)
		}
	}
}
