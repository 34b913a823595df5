package trace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"hmz.local/core/internal/record/event"
)

// A turn gathers what its events say.
type turn struct {
	*slice
	first event.Event
	in    *session // the session that its events last named
	early activity // what happened before any event named a session
	kept  []*slice // waits, notices and steered words, which the CLI's logs lack
	asked map[string]*slice
}

func (b *builder) readEvents() error {
	for e, err := range b.summary.Events() {
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return err
		}
		if b.ctx.Err() != nil {
			return context.Cause(b.ctx)
		}
		if err != nil || e.At.IsZero() {
			b.report.Skipped++
			continue
		}
		b.saw(e.At)
		if t := b.turns[e.Step]; t != nil {
			b.inTurn(t, &e)
		} else {
			b.inRun(&e)
		}
	}
	return nil
}

func (b *builder) inRun(e *event.Event) {
	switch e.Kind {
	case event.Begins:
		a := args{Agent: new(e.Agent), Step: e.Step, Item: clip(e.Item), Prompt: clip(e.Text)}
		t := &turn{slice: b.begin(catTurn, cmp.Or(label(e.Text), "turn"), e.At, a), first: *e}
		t.first.Text = ""
		b.turns[e.Step] = t
		b.inTurn(t, e)
	case event.Runs:
		b.commands[e.Step] = b.begin(catCommand, e.Text, e.At, args{Agent: new(""), Step: e.Step, Item: clip(e.Item), Input: clip(e.Text)})
	case event.Ran:
		if s := b.commands[e.Step]; s != nil {
			s.finish(e.At)
			s.Args.Status, s.Args.Error, s.Args.Output = new(e.Status), string(e.Failure), clip(e.Text)
		}
	case event.Note, event.Printed, event.Said:
		b.marks = append(b.marks, newSlice(catEvent, e.Text, e.At, args{Text: clip(e.Text)}))
	case event.Ended:
		b.spent = e.Usage
	default:
	}
}

func (b *builder) inTurn(t *turn, e *event.Event) {
	if e.Session != "" && (t.in == nil || t.in.id != e.Session || t.in.cli != e.CLI) {
		t.in = b.session(e.Agent, e.CLI, e.Session, e.Model)
		t.in.append(t.early)
		t.early = activity{}
	}
	mark := func(cat, name string) *slice { return newSlice(cat, name, e.At, args{Text: clip(e.Text)}) }
	switch e.Kind {
	case event.Text, event.Reasoning:
		t.addDetail(detail{slice: mark(catMessage, string(e.Kind)), whose: e.Whose})
	case event.Tool:
		t.addDetail(detail{slice: toolSlice(e), whose: e.Whose})
	case event.Subagent:
		call := detail{slice: toolSlice(e)}
		t.addDetail(call)
		whole := newSlice(catSession, call.Name, e.At, args{Step: e.Step, Prompt: call.Args.Input})
		t.activity().subagents = append(t.activity().subagents, subagent{e.Whose, whole, call})
	case event.SubagentEnds:
		t.addDetail(detail{slice: mark(catEvent, "ends"), whose: e.Whose})
	case event.Notice:
		if e.Seconds > 0 {
			wait := mark(catWait, e.Text).finish(e.At.Add(time.Duration(e.Seconds * float64(time.Second))))
			wait.Args.Error = string(e.Failure)
			t.keep(wait)
			break
		}
		fallthrough
	case event.Took, event.Said:
		t.keep(mark(catEvent, e.Text))
	case event.Asks:
		if t.asked == nil {
			t.asked = map[string]*slice{}
		}
		t.asked[e.Question] = mark(catWait, "ask: "+e.Text)
		t.asked[e.Question].Args.Unfinished = e.Question != ""
		t.keep(t.asked[e.Question])
	case event.Answered:
		if s := t.asked[e.Question]; s != nil {
			s.finish(e.At).Args.Output = clip(e.Text)
		}
	case event.Result, event.Failed:
		t.Args.Output = clip(e.Text)
		t.Args.Error = string(e.Failure)
		t.Args.Usage = e.Usage
		t.Args.Model, t.Args.Account = e.Model, e.Account
	case event.Ends:
		t.finish(e.At)
	default:
	}
}

// toolSlice is an instant, since the stream does not say when a tool ends.
func toolSlice(e *event.Event) *slice {
	name, input, _ := strings.Cut(e.Text, " ")
	return newSlice(catTool, name, e.At, args{Tool: label(name), Input: clip(input)})
}

func (t *turn) activity() *activity {
	if t.in == nil {
		return &t.early
	}
	return &t.in.activity
}

func (t *turn) addDetail(d detail) {
	d.Args.Step = t.Args.Step
	t.activity().details = append(t.activity().details, d)
}

func (t *turn) keep(s *slice) {
	s.Args.Step = t.Args.Step
	t.kept = append(t.kept, s)
}
