// Package trace draws an epic as a Chrome trace, which Perfetto opens.
// docs/reference/upkeep.md describes it for users.
//
// Turns, commands and waits come from the epic's records. What lies within a turn comes from
// the CLI's log, which its adapter reads, and has the times of the machine where the CLI ran.
// Without a log, tools are instants and only turns have token counts. A log that is still in
// the CLI's home is masked here, which misses a secret that only the run was told.
//
// # Format
//
// The file is an object with traceEvents, displayTimeUnit and otherData, whose values are
// strings. Its processes, and the "cat" of their slices, are:
//
//	the flow          flow, branch, call, command, wait, step, event
//	each role         session, turn, llm, tool, message, wait, event
//	each OS process   process; only with --profile
//
// Sessions or branches that do not overlap share a row. Perfetto needs the slices of a track
// to nest, so one that would not goes to a further lane, and "tid" is row * 100 + lane.
// Events of the category "spawn" draw an arrow from a tool call to the sub-agent that it started.
//
// A slice's "args" has "at", its start in UTC, and those of these that apply:
//
//	session, source      <cli>:<id>; whether it was drawn from "logs" or "events"
//	step, agent          the number in events.jsonl; the role
//	branch, where        the branch's path; the file and line
//	usage                input, output, cache_read, cache_write, reasoning and cost
//	error, unfinished    it failed or was cut short; it has no recorded end
//	pid, ppid, argv, cpu of a process, with cpu in seconds
//	prompt, tool, input, output, text, status, model, account
//
// Texts are cut at 4,096 bytes, names at 96 and lists at 32 items.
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
