package interp

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

const branchKey = "branch"

// A scheduler runs the branches of one run. Only one runs Starlark at a time,
// until it has to wait; when all wait, the queue says which goes on. So the
// flow's course depends on nothing but the queue.
type scheduler struct {
	ctx     context.Context //nolint:containedctx // built-ins have no other way to get it
	queue   effect.Queue
	find    Finder
	params  map[string]any // the run's own
	recall  effect.Recall
	running *branch
	first   *starlark.Thread // the others are made like it
	ready   []*branch
	waiting map[string]*branch // by the ID of a step
	live    int
}

// A branch is a coroutine with a Starlark thread. Built-ins find it there.
type branch struct {
	*scheduler
	path  string
	via   string // as in [effect.Step]
	frame *frame // the call that it is in

	steps, sessions, spawned int    // how many it has made, to name the next
	lastFailure              string // the ID of its latest piece of work, if that failed

	readings map[string]reading // its latest of each param, in a resumed run

	thread  *starlark.Thread
	advance func() (struct{}, bool)
	yield   func(struct{}) bool

	awaited   effect.Step // while it waits for one
	outcome   error       // of that step
	children  map[int]*branch
	ended     *branch // the child that woke it
	cancelled *Error

	parent *branch
	index  int // among the parent's children
	value  starlark.Value
	fault  *Error
}

// branchOf returns nil while a module is being declared.
func branchOf(thread *starlark.Thread) *branch {
	b, _ := thread.Local(branchKey).(*branch)
	return b
}

// begin readies b to run body on thread.
func (b *branch) begin(thread *starlark.Thread, body func(*starlark.Thread) (starlark.Value, error)) {
	b.thread = thread
	thread.SetLocal(branchKey, b)
	b.advance, _ = iter.Pull(func(yield func(struct{}) bool) { // every branch runs to its end
		b.yield = yield
		b.fault = interpret(thread, func() (err error) {
			if err = b.halted(); err == nil {
				b.value, err = body(thread)
			}
			return err
		})
	})
	b.ready = append(b.ready, b)
}

// run returns when every branch has ended, and no step is left.
func (s *scheduler) run() {
	for len(s.ready) > 0 || len(s.waiting) > 0 {
		var b *branch
		if len(s.ready) > 0 {
			b, s.ready = s.ready[0], s.ready[1:]
		} else {
			id, err := s.queue.Next()
			b = s.waiting[id]
			b.awaited, b.outcome = effect.Step{}, err
			delete(s.waiting, id)
		}
		// A parent goes on at once, so that it can cancel siblings before they do more.
		for b != nil {
			b = b.run()
		}
	}
}

// run lets b go on until it waits or ends. It returns a parent that waited for that.
func (b *branch) run() *branch {
	b.running = b
	memory := guardOf(b.thread).memory
	memory.follow(b.thread)
	defer memory.follow(nil)
	if _, waits := b.advance(); waits || b.parent == nil {
		return nil
	}
	b.live--
	delete(b.parent.children, b.index)
	b.parent.ended = b
	return b.parent
}

// halted returns why b may start nothing more, or nil.
func (b *branch) halted() error {
	switch {
	case b.ctx.Err() != nil:
		return stopped(b.ctx)
	case b.cancelled != nil:
		return new(*b.cancelled)
	case guardOf(b.first).breach != nil:
		return new(*guardOf(b.first).breach)
	}
	return nil
}

func stopped(ctx context.Context) *Error {
	cause := context.Cause(ctx)
	fault := &Error{Failure: failure.From(cause), fatal: true, cause: cause}
	if _, typed := errors.AsType[*failure.Error](cause); !typed {
		fault.Failure = failure.New(failure.Stopped, "stopped: %v", cause)
	}
	return fault
}

// cancel makes b and its children end, with why, as soon as their steps have.
func (b *branch) cancel(why *Error) {
	if b.cancelled != nil {
		return
	}
	b.cancelled = why
	switch e := b.awaited.Effect.(type) {
	case nil, *effect.Enter, *effect.Leave:
	case *effect.Turn:
		// A budget that wants the turns in flight cut off does that itself. But no
		// turn can go on without the branch that answers its hooks.
		if why.Failure.Kind != failure.Budget || e.Kit.Listens() {
			b.queue.Interrupt(b.awaited.ID, why.Failure)
		}
	default:
		b.queue.Interrupt(b.awaited.ID, why.Failure)
	}
	b.cancelChildren(why)
}

func (b *branch) cancelChildren(why *Error) {
	for _, index := range slices.Sorted(maps.Keys(b.children)) {
		b.children[index].cancel(why)
	}
}

// lastStep returns the ID of the step that b made last.
func (b *branch) lastStep() string { return b.path + "#" + strconv.Itoa(b.steps) }

func (b *branch) nextStep() string { return b.path + "#" + strconv.Itoa(b.steps+1) }

// progress changes whenever b has waited, for a step or for other branches.
func (b *branch) progress() string { return b.lastStep() + "+" + strconv.Itoa(b.spawned) }

// await gives the queue a step, and lets other branches run until it has ended.
func (b *branch) await(c call, e effect.Effect) *Error {
	b.steps++
	id := b.lastStep()
	b.awaited = effect.Step{ID: id, Call: b.frame.id, Where: c.where(), Via: b.via, Effect: e, Grant: c.grant}
	b.waiting[id] = b
	guardOf(c.thread).taken = 0
	b.queue.Start(b.awaited)
	b.yield(struct{}{})
	return worldError(id, b.outcome)
}

// perform is the only way from a flow to the world.
func perform(c call, e effect.Effect) error {
	b := branchOf(c.thread)
	if b == nil {
		return c.errorf("%w", errDeclaring)
	}
	if err := b.halted(); err != nil {
		return err
	}
	var fault *Error
	switch e.(type) {
	case *effect.Print:
		guardOf(c.thread).taken = 0
		fault = worldError("", b.queue.Tell(effect.Step{Call: b.frame.id, Effect: e}))
	case *effect.Sleep, *effect.Now, *effect.UsageQuery, *effect.Quota, *effect.Close, *effect.Listen:
		fault = b.await(c, e)
	default:
		b.lastFailure = ""
		if fault = b.await(c, e); fault != nil {
			b.lastFailure = fault.Origin
		}
	}
	switch {
	case b.cancelled != nil:
		return new(*b.cancelled)
	case fault != nil:
		return fault
	}
	return nil
}
