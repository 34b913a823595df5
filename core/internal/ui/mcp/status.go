package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/overview"
	"hmz.local/core/internal/ui/progress"
)

// How much of a run one result shows.
const (
	maxRuns   = 15
	maxItems  = 40
	maxEvents = 8
	maxLines  = 6    // of a note or a command
	maxLine   = 300  // characters
	maxText   = 3000 // bytes of a question, a reason or a value
)

type statusInput struct {
	Run  string  `json:"run,omitempty" jsonschema:"the run's name"`
	Wait float64 `json:"wait,omitempty" jsonschema:"first wait up to this many seconds, at most 50, for the run to end or to ask a question"`
}

func (t runTools) status(ctx context.Context, in statusInput) (string, error) {
	if in.Run == "" {
		return t.listRuns(ctx)
	}
	found, err := t.find(in.Run)
	if err != nil {
		return "", err
	}
	run, err := live.Attach(ctx, found, frontEnd)
	if err != nil {
		return "", err
	}
	defer run.Close()
	patience := time.Duration(min(max(in.Wait, 0), longestCall.Seconds()) * float64(time.Second))
	return report(ctx, run, patience, func(s live.Status) bool { return len(s.Questions) > 0 })
}

func (t runTools) listRuns(ctx context.Context) (string, error) {
	runs, more, err := epic.Runs(epic.Query{Workspace: t.workspace, Limit: maxRuns})
	if err != nil || len(runs) == 0 {
		return "No run is recorded in this workspace.", err
	}
	var out lines
	for _, run := range runs {
		r := overview.In(ctx, run, run.Last())
		out.add("%s", progress.Dotted(r.Name, standing(r), oneLine(r.Flow), progress.Line(r.Task, maxLine/3)))
	}
	if more {
		out.add("`hmz epic list` shows the older ones.")
	}
	return out.String(), nil
}

// report waits until the run is over, its status is enough or patience has passed, and then describes it.
func report(ctx context.Context, run live.Run, patience time.Duration, enough func(live.Status) bool) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := run.Follow(waiting, live.End, func(u live.Update) error {
		if u.Status != nil && enough(*u.Status) {
			cancel()
		}
		return nil
	})
	if err != nil && waiting.Err() == nil {
		return "", err
	}
	status, statusErr := live.Now(ctx, run)
	summary, summaryErr := epic.Open(run.Summary().Dir)
	if err := errors.Join(statusErr, summaryErr); err != nil {
		return "", err
	}
	var out lines
	out.addFacts(overview.Of(ctx, summary), summary)
	for _, q := range status.Questions {
		out.addQuestion(q)
	}
	out.addBoard(status.Board)
	records, err := run.Before(live.End, 20*maxEvents)
	out.addEvents(records)
	return out.String(), err
}

// lines builds a result. What a flow or an agent wrote is quoted or kept to one line, so that it cannot pass for a line of hmz's.
type lines struct{ strings.Builder }

func (l *lines) add(format string, args ...any) { fmt.Fprintf(l, format+"\n", args...) }

func oneLine(text string) string { return progress.Line(text, maxLine) }

func standing(r overview.Run) string {
	switch wait := r.Waiting; {
	case wait == nil:
		return r.Standing
	case wait.On == "question":
		return "waiting for an answer"
	case wait.On == "limit":
		return fmt.Sprintf("waiting until %s: %s", wait.Until.Local().Format(time.RFC1123), wait.Text)
	}
	return "waiting to start on " + r.Waiting.Until.Local().Format(time.RFC1123)
}

func (l *lines) addFacts(r overview.Run, s epic.Summary) {
	l.add("run: %s", r.Name)
	l.add("state: %s", standing(r))
	l.add("flow: %s", oneLine(r.Flow))
	if r.Task != "" {
		l.add("task: %s", oneLine(r.Task))
	}
	if r.Branch != nil {
		l.add("branch: %s", r.Branch.Name)
	}
	cost := "an unknown cost"
	if r.Total.Cost != nil {
		cost = progress.Money(*r.Total.Cost)
	}
	l.add("spent: %s, %s, %d output tokens", progress.Seconds(r.Total.Seconds), cost, r.Total.OutputTokens)
	l.add("budget: %s", r.Budget)
	if !s.Began.Delegated {
		l.add("The user started this run, so only the user can answer, stop or resume it.")
	}
	if r.ContinuedBy != "" {
		l.add("continued by: %s", r.ContinuedBy)
	}
	if r.Reason != "" {
		l.add("reason: %q", shorten(r.Reason, maxText))
	}
	if len(s.Value) > 0 && string(s.Value) != "null" {
		l.add("value: %s", shorten(string(s.Value), maxText))
	}
}

func (l *lines) addQuestion(q live.Question) {
	l.add("question %s: %q", q.ID, shorten(q.Text, maxText))
	if len(q.Options) > 0 {
		l.add("options: %s", shorten(fmt.Sprintf("%q", q.Options), maxText/2))
	}
}

// addBoard lists the items of work. If there are too many, it keeps those that have failed or are under way.
func (l *lines) addBoard(b board.Board) {
	if len(b.Items) == 0 {
		return
	}
	l.add("\nboard: %s", b.Count)
	items := b.Items
	if len(items) > maxItems {
		rank := func(item board.Item) int {
			return slices.Index([]board.State{board.Failed, board.Waiting, board.Running, board.Stopped, board.Done, board.Queued}, item.State)
		}
		items = slices.SortedStableFunc(slices.Values(items), func(a, b board.Item) int { return rank(a) - rank(b) })[:maxItems]
	}
	for _, item := range items {
		facts := []string{string(item.State), progress.Line(item.Name, maxLine/3), progress.Line(item.Status, maxLine/3), item.Changes()}
		if item.Cost != nil && *item.Cost > 0 {
			facts = append(facts, progress.Money(*item.Cost))
		}
		if item.Winner {
			facts = append(facts, "the winner")
		}
		l.add("- %s", progress.Dotted(facts...))
	}
	if more := b.More + len(b.Items) - len(items); more > 0 {
		l.add("and %d more", more)
	}
}

func (l *lines) addEvents(records []live.Record) {
	telling := []event.Kind{event.Printed, event.Result, event.Failed, event.Notice, event.Note, event.Runs, event.Ran, event.Answered}
	records = slices.DeleteFunc(records, func(r live.Record) bool { return r.Housekeeping || !slices.Contains(telling, r.Kind) })
	if len(records) > 0 {
		l.add("\nlast events:")
	}
	for _, r := range records[max(0, len(records)-maxEvents):] {
		kind := string(r.Kind)
		if r.Kind == event.Ran {
			kind = fmt.Sprintf("exit status %d", r.Status)
		}
		text := oneLine(r.Text)
		if r.Kind == event.Note || r.Kind == event.Runs {
			text = fewLines(r.Text)
		}
		l.add("- %s", progress.Dotted(kind, progress.Line(r.Item, maxLine/3), r.Agent, text))
	}
}

// fewLines keeps the lines of a text apart, as commands need. A bar marks each line after the first as part of the text.
func fewLines(text string) string {
	var kept []string
	for line := range strings.Lines(text) {
		if line = oneLine(line); line == "" {
			continue
		}
		if len(kept) == maxLines {
			kept = append(kept, "…")
			break
		}
		kept = append(kept, line)
	}
	return strings.Join(kept, "\n  | ")
}
