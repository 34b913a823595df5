// Package trace draws an epic as a Chrome trace, which Perfetto opens.
// docs/reference/upkeep.md describes it.
package trace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// A Report says what a trace lacks.
type Report struct {
	Skipped    int      // lines that were cut or unknown
	FromEvents []string // why some sessions are drawn without their logs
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
	if err := errors.Join(b.readEvents(), b.readSteps()); err != nil {
		return b.report, err
	}
	b.closeOpen(whole)
	b.assignTurns()
	b.readLogs()
	programs, err := b.programs()
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return b.report, err
	}
	other := map[string]string{
		"workspace": summary.Began.Workspace, "selected": summary.Name, "state": summary.State, "skipped": strconv.Itoa(b.report.Skipped),
	}
	if len(b.report.FromEvents) > 0 {
		other["from_events"] = strings.Join(b.report.FromEvents, "; ")
	}
	if len(programs) > 0 {
		other["programs"] = strconv.Itoa(len(programs))
	}
	processes := slices.Concat([]*process{b.flow(whole)}, b.agents(other), programs)
	return b.report, writeChrome(w, processes, other)
}

type builder struct {
	ctx     context.Context //nolint:containedctx // a builder lasts one call
	summary epic.Summary
	report  Report

	last  time.Time // the latest that anything is known to have happened
	begun []*slice
	spent *event.Usage

	turns    map[int]*turn  // by step
	commands map[int]*slice // by step
	steps    []*step
	marks    []*slice // the flow's notes and prints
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
	b.saw(b.summary.EndedAt)
	if b.summary.State == epic.Running {
		b.saw(time.Now())
	}
	whole.Args.Usage = b.spent
	if !b.summary.EndedAt.IsZero() {
		whole.finish(b.last)
	}
	for _, s := range b.begun {
		if s.Args.Unfinished {
			s.Dur = max(1, b.last.UnixMicro()-s.Start)
		}
	}
}
