package effect

import (
	"context"
	"encoding/json"

	"hmz.local/core/internal/config/grant"
)

// A Step is one effect, together with where in the run it was asked for.
type Step struct {
	// ID is the branch's path and a count, such as "0.2#5". It is the same in
	// every replay.
	ID     string
	Call   string // the ID of the enclosing call's [Enter]; "" at the top
	Where  string // the file and line that asked for it
	Via    string // the built-ins that made the enclosing branches, such as "each/race"
	Effect Effect
	// Grant fences the processes of a turn, or of an effect on an environment. It is
	// not in the journal, so a resumed run may be given more room.
	Grant grant.Grant
	Mode  Mode
	// Closing marks a step with which a flow tidies up after a stop or a spent budget. Neither of them ends or refuses it.
	Closing bool
	// Item names the item of work that the step is part of, or is "". Like Housekeeping, it is not in the journal.
	Item string
	// Housekeeping marks a step that only keeps the flow's books.
	Housekeeping bool
}

// A Mode says what a resume makes of a finished step. Journals store it.
type Mode string

// The modes of a step.
const (
	// Ordered steps are replayed in the order in which they ended.
	Ordered Mode = ""
	// Keyed steps are replayed in that order too. But their IDs follow from what they ask, so a
	// result is still good if the resumed flow comes to the step later, or by another way.
	Keyed Mode = "keyed"
	// Once steps are never replayed, and no other run has a step with the same ID.
	Once Mode = "once"
)

// An Executor carries out effects. It must be safe for concurrent use.
type Executor interface {
	// Do performs the step and fills in its Result. The error has a failure.Kind.
	// When ctx ends, Do returns context.Cause(ctx) once its work has stopped.
	Do(ctx context.Context, step Step) error
}

// A Queue is all that a flow sees of the host. Two runs of a flow can differ only in the order in which steps come out of it, and
// in their results. Only one goroutine may use it at a time.
type Queue interface {
	// Start begins a step.
	Start(step Step)
	// Interrupt asks a started step to end early with cause. It still comes out
	// of Next, and may have succeeded.
	Interrupt(id string, cause error)
	// Next waits for some started step to end. Its Result is then filled in.
	Next() (id string, err error)
	// Tell performs a [Print] at once. Such a step has no ID and no result, and is not journaled.
	Tell(step Step) error
}

// Concurrently returns a queue that gives each step a goroutine. When ctx ends,
// so do the steps, but for those that are Closing.
func Concurrently(ctx context.Context, executor Executor) Queue {
	return &concurrent{ctx: ctx, executor: executor, running: map[string]context.CancelCauseFunc{}, ended: make(chan ending)}
}

type concurrent struct {
	ctx      context.Context //nolint:containedctx // the queue lasts as long as one run
	executor Executor
	running  map[string]context.CancelCauseFunc
	ended    chan ending
}

type ending struct {
	id  string
	err error
}

func (q *concurrent) Start(step Step) {
	life := q.ctx
	if _, waits := step.Effect.(*Wait); waits || step.Closing {
		life = context.WithoutCancel(life)
	}
	ctx, cancel := context.WithCancelCause(life)
	q.running[step.ID] = cancel
	go func() { q.ended <- ending{step.ID, q.do(ctx, step)} }()
}

func (q *concurrent) do(ctx context.Context, step Step) error {
	switch e := step.Effect.(type) {
	case *Wait:
		select {
		case <-e.Ready:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	case *Outcome:
		<-e.Ready
		return e.Err
	}
	return q.executor.Do(ctx, step)
}

func (q *concurrent) Interrupt(id string, cause error) { q.running[id](cause) }

func (q *concurrent) Next() (string, error) {
	ended := <-q.ended
	q.running[ended.id](nil)
	delete(q.running, ended.id)
	return ended.id, ended.err
}

func (q *concurrent) Tell(step Step) error { return q.executor.Do(q.ctx, step) }

// A ParamRead is one reading of one of the run's params by the flow. A resume may change a param, and the
// steps that it replays must still be asked for with the old value, so a resumed flow reports each reading.
type ParamRead struct {
	Param string
	At    string // how far the reading branch has come; the same in every replay
	Next  string // the ID of the step that the branch will make next
	Where string // the file and line of the reading
	Fixed bool   // the param is declared with fixed = True
	// IsLast reports whether the flow's source shows that it never reads the param again.
	IsLast func() bool
}

// A Recall returns the value that a reading had in an earlier run, or nil if it gets the param's present value.
type Recall func(ParamRead) json.RawMessage
