package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// maxRepairs is how often an agent is asked to repair an answer that does not fit its schema.
const maxRepairs = 2

// A Request is one turn to take.
type Request struct {
	Prompt string
	Schema json.RawMessage // optional
	Meter  *budget.Meter   // the turn's own, under the run's
	Call   *epic.Call      // the record of the call that the turn is in, if any
	// AwaitBaseline, unless nil, returns once the files have been noted for the turn's diff. Until then
	// a CLI is only prepared, and does not run.
	AwaitBaseline func()
	// Numbered, unless nil, is told the Step of the turn's events.
	Numbered func(step int)
	// Identified is told as soon as the conversation has a name, or a new one.
	Identified func(archive.Conversation)
	// Spending, unless nil, is told all that the turn has used, whenever that changes.
	Spending func(event.Usage)
	// Late is told of what the CLI spends between this turn and the next.
	Late       func(event.Usage)
	Transcript Transcript // of the session's earlier turns
	Extensions launch.Extensions
	Callback   Callback // needed if Extensions has moments or tools
	// Callers are the sessions whose own turns cannot end before this one.
	Callers []*Session
}

// A Callback asks the flow during a turn. text is nil if the flow had nothing to say.
type Callback func(ctx context.Context, moment string, fields map[string]any) (block bool, text *string, err error)

// A Reply is an agent's answer.
type Reply struct {
	Text  string
	Value json.RawMessage // valid by the request's schema
	Usage event.Usage     // set for a failed turn too
	// Closing are the turn's last events, for the caller to emit once it has stored
	// the answer. A turn that never began has none.
	Closing []event.Event
}

// A turn is a request that is being answered.
type turn struct {
	Request
	step     int
	ledger   ledger
	guard    guard
	notices  queue                    // of calls to the flow's notification hook
	watchdog atomic.Pointer[watchdog] // of the latest try
	cutter   cutter
	heard    bool // the model has begun on the prompt
}

func newTurn(request Request, step int) *turn {
	t := &turn{
		Request: request, step: step,
		ledger: ledger{meter: request.Meter, spending: request.Spending, late: request.Late},
		guard:  guard{meter: request.Meter, cancel: func(error) {}},
	}
	t.watchdog.Store(new(watchdog))
	return t
}

// awaitBaseline does not count its wait as the CLI's silence.
func (t *turn) awaitBaseline() {
	if t.AwaitBaseline != nil {
		defer t.watchdog.Load().pause()()
		t.AwaitBaseline()
	}
}

// A queue runs functions in the background, one at a time and in order.
type queue struct {
	mu   sync.Mutex
	last chan struct{} // closed once the latest function has returned
}

func (q *queue) add(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	before, done := q.last, make(chan struct{})
	q.last = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		do()
	}()
}

func (q *queue) wait() {
	done := make(chan struct{})
	q.add(func() { close(done) })
	<-done
}

func isGoal(prompt string) bool {
	_, ok := plugin.Turn{Prompt: prompt}.Goal()
	return ok
}

// checkGoal keeps a goal from a CLI that would take it for an ordinary prompt.
func checkGoal(at *place, prompt string) error {
	goal, ok := plugin.Turn{Prompt: prompt}.Goal()
	switch {
	case ok && !at.can(plugin.CanPursue):
		return failure.New(failure.Unsupported, "%s takes no /goal; leave that word out, or give role %s a CLI with the capability %q", at.Adapter.Name, at.Role, plugin.CanPursue)
	case ok && goal == "":
		return failure.New(failure.Script, "/goal needs the goal after it")
	}
	return nil
}

// answer runs the exchanges of a turn. It checks an answer against the schema, even where the CLI claims to.
func answer(ctx context.Context, s *Session, t *turn) (Reply, error) {
	if t.Schema == nil {
		got, err := runExchange(ctx, s, t, plain(t.Prompt))
		return Reply{Text: got.Text}, err
	}
	wanted, err := schema.Compile(t.Schema)
	if err != nil {
		return Reply{}, failure.New(failure.Script, "bad schema: %v", err)
	}
	prompt := t.Prompt
	if isGoal(prompt) { // the schema must not become part of the goal
		got, err := runExchange(ctx, s, t, plain(prompt))
		if err != nil {
			return Reply{}, err
		}
		t.Transcript = t.Transcript.With(prompt, got.Text)
		prompt = "Do no more work. Give the outcome of the goal as your answer."
	}
	next := func(at *place) plugin.Turn { return withSchema(at, prompt, t.Schema) }
	for repairs := 0; ; repairs++ {
		got, err := runExchange(ctx, s, t, next)
		if err != nil {
			return Reply{}, err
		}
		reply, misfit := fit(got, wanted)
		if misfit == nil {
			return reply, nil
		}
		if repairs == maxRepairs {
			return Reply{}, failure.New(failure.Schema, "the answer does not fit the schema, after %d repairs: %v", maxRepairs, misfit)
		}
		t.Transcript = t.Transcript.With(next(s.at.Load()).Prompt, got.Text)
		if err := t.Meter.Check(); err != nil {
			return Reply{}, err
		}
		s.notice(fmt.Sprintf("the answer does not fit the schema (%v); asking for a repair, %d of %d", misfit, repairs+1, maxRepairs))
		// A repair always has the schema in words too, since a CLI may have dropped one that it could not read.
		repair := plugin.SchemaInWords(fmt.Sprintf("Your answer could not be used: %v\nDo no more work. Give the answer again.", misfit), t.Schema)
		next = func(at *place) plugin.Turn {
			return plugin.Turn{Prompt: repair, Schema: withSchema(at, "", t.Schema).Schema}
		}
	}
}

// A wording phrases a prompt for the CLI of whichever place gets it.
type wording func(*place) plugin.Turn

func plain(prompt string) wording {
	return func(*place) plugin.Turn { return plugin.Turn{Prompt: prompt} }
}

// withSchema hands the schema to a CLI that can hold an answer to it, and otherwise
// asks in words. Models' APIs take only a schema whose top level is an object.
func withSchema(at *place, prompt string, wanted json.RawMessage) plugin.Turn {
	var top struct{ Type any }
	if at.can(plugin.CanSchema) && json.Unmarshal(wanted, &top) == nil && top.Type == "object" {
		return plugin.Turn{Prompt: prompt, Schema: wanted}
	}
	return plugin.Turn{Prompt: plugin.SchemaInWords(prompt, wanted)}
}

// fit takes the value from an answer, or says why it does not fit the schema.
func fit(got plugin.Answer, wanted *schema.Schema) (Reply, error) {
	if len(got.Value) == 0 {
		value, err := wanted.Extract(got.Text)
		return Reply{Text: got.Text, Value: value}, err
	}
	return Reply{Text: cmp.Or(got.Text, string(got.Value)), Value: got.Value}, wanted.Validate(got.Value)
}
