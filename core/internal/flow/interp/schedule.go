package interp

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

const branchKey = "branch"

// A scheduler runs the branches of one run. Only one branch runs Starlark at a time, until it has to wait. When all wait, the
// queue decides which goes on, so what the flow does depends on nothing but the queue.
type scheduler struct {
	ctx     context.Context //nolint:containedctx // built-ins have no other way to get it
	queue   effect.Queue
	find    Finder
	params  map[string]any // the run's own
	recall  effect.Recall
	running *branch
	first   *starlark.Thread // the root branch's thread, whose guard all branches share
	ready   []*branch
	waiting map[string]*branch // by the ID of a step
	live    int
}

// A branch is one concurrent line of a flow: a coroutine with its own Starlark thread, in which built-ins find it.
type branch struct {
	*scheduler
	path  string
	via   string // as in [effect.Step]
	frame *frame // the call that it is in

	steps, sessions, spawned int    // how many of each it has made, from which the next one's ID follows
	lastFailure              string // the ID of its latest piece of work, if that failed

	readings map[string]reading // its latest reading of each param, in a resumed run

	thread  *starlark.Thread
	advance func() (struct{}, bool)
	yield   func(struct{}) bool

	awaited   effect.Step // the step that it waits for, if any
	outcome   error       // how that step ended
	children  map[int]*branch
	ended     *branch // the child that woke it
	cancelled *Error

	parent *branch
	index  int // among the parent's children
	value  starlark.Value
	fault  *Error
}

// branchOf returns the branch that runs on thread, or nil at the top level of a file.
func branchOf(thread *starlark.Thread) *branch {
	b, _ := thread.Local(branchKey).(*branch)
	return b
}

// begin readies b to run body on thread.
func (b *branch) begin(thread *starlark.Thread, body func(*starlark.Thread) (starlark.Value, error)) {
	b.thread = thread
	thread.SetLocal(branchKey, b)
	b.advance, _ = iter.Pull(func(yield func(struct{}) bool) { // stop is not needed, since every branch runs to its end
		b.yield = yield
		b.value, b.fault = b.interpret(body)
	})
	b.ready = append(b.ready, b)
}

// interpret runs body on b's thread, unless b may start nothing more.
func (b *branch) interpret(body func(*starlark.Thread) (starlark.Value, error)) (starlark.Value, *Error) {
	if err := b.stopCause(); err != nil {
		return nil, faultOn(b.thread, err)
	}
	value, err := body(b.thread)
	return value, faultOn(b.thread, err)
}

// run returns when every branch has ended, and no step is left.
func (s *scheduler) run() {
	for len(s.ready) > 0 || len(s.waiting) > 0 {
		var b *branch
		if len(s.ready) > 0 {
			b = s.ready[0]
			s.ready = s.ready[1:]
		} else {
			id, err := s.queue.Next()
			b = s.waiting[id]
			b.awaited = effect.Step{}
			b.outcome = err
			delete(s.waiting, id)
		}
		// When a branch ends, its parent runs next, so that it can cancel the other children before they do more.
		for b != nil {
			b = b.run()
		}
	}
}

// run lets b go on until it waits or ends. If b has ended, run returns the parent that waits for it.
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

// stopCause returns why b may start nothing more, or nil.
func (b *branch) stopCause() error {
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

// cancel interrupts the steps of b and its children, which then end with why.
func (b *branch) cancel(why *Error) {
	if b.cancelled != nil {
		return
	}
	b.cancelled = why
	switch e := b.awaited.Effect.(type) {
	case nil, *effect.Enter, *effect.Leave:
	case *effect.Turn:
		// A graceful budget lets a turn finish, and a hard one cuts it off by itself. But a
		// turn with hooks cannot finish once the branch that answers them is cancelled.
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

// progress says how far b has come. It changes whenever b has waited, for a step or for other branches.
func (b *branch) progress() string { return b.lastStep() + "+" + strconv.Itoa(b.spawned) }

// await gives the queue a step, and lets other branches run until it has ended.
func (b *branch) await(c invocation, e effect.Effect) *Error {
	b.steps++
	id := b.lastStep()
	b.awaited = effect.Step{ID: id, Call: b.frame.id, Where: c.where(), Via: b.via, Effect: e, Grant: c.grant}
	b.waiting[id] = b
	guardOf(c.thread).taken = 0
	b.queue.Start(b.awaited)
	b.yield(struct{}{})
	return stepError(id, b.outcome)
}

// perform has the host carry out an effect for a built-in, and waits for it.
func perform(c invocation, e effect.Effect) error {
	b := branchOf(c.thread)
	if b == nil {
		return c.errorf("%w", errDeclaring)
	}
	if err := b.stopCause(); err != nil {
		return err
	}
	var fault *Error
	switch e.(type) {
	case *effect.Print:
		guardOf(c.thread).taken = 0
		fault = stepError("", b.queue.Tell(effect.Step{Call: b.frame.id, Effect: e}))
	case *effect.Sleep, *effect.Now, *effect.UsageQuery, *effect.Quota, *effect.Close, *effect.Listen: // these do no work, so they leave lastFailure alone
		fault = b.await(c, e)
	default:
		b.lastFailure = ""
		fault = b.await(c, e)
		if fault != nil {
			b.lastFailure = fault.Origin
		}
	}
	if b.cancelled != nil {
		return new(*b.cancelled)
	}
	return fault.orNil()
}

func (b *branch) spawn(how string, index int, j job) {
	child := &branch{scheduler: b.scheduler, path: b.path + "." + strconv.Itoa(index), frame: b.frame, parent: b, index: index}
	child.via = strings.TrimPrefix(b.via+"/"+how, "/")
	b.children[index] = child
	b.live++
	child.begin(guardOf(b.first).newThread(), func(thread *starlark.Thread) (starlark.Value, error) {
		return starlark.Call(thread, j.fn, j.args, nil)
	})
}

// join waits for a child to end.
func (b *branch) join() *branch {
	b.yield(struct{}{})
	return b.ended
}
