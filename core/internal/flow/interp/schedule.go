package interp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/sdk/plugin/failure"
)

const branchKey = "branch"

// A scheduler runs the branches of one run. Only one branch runs Starlark at a time, until it has to wait. When all wait, the
// queue decides which goes on, so what the flow does depends on nothing but the queue.
type scheduler struct {
	ctx     context.Context //nolint:containedctx // built-ins have no other way to get it
	queue   effect.Queue
	find    Finder
	params  map[string]any // the params of the run's own flow
	recall  effect.Recall
	runName string
	running *branch
	first   *starlark.Thread // the root branch's thread, whose guard all branches share
	ready   []*branch
	waiting map[string]*branch // by the ID of a step
	live    int

	start    runner.Starter
	declared func(*decl.Flow)
}

// A branch is one concurrent line of a flow: a coroutine with its own Starlark thread, in which built-ins find it.
type branch struct {
	*scheduler
	path  string
	via   string // see [effect.Step.Via]
	frame *frame // the call of a flow that it is in
	task  *task  // the work that it is part of

	housekeeping bool // its commands only keep the flow's books

	steps, sessions, spawned int    // how many of each it has made, from which the next one's ID follows
	lastFailure              string // the ID of its latest step that did work, if that step failed

	readings map[string]reading // its latest reading of each param, in a resumed run

	thread  *starlark.Thread
	advance func() (struct{}, bool)
	yield   func(struct{}) bool

	awaited   effect.Step // the step that it waits for, if any
	outcome   error       // how that step ended
	children  map[int]*branch
	ended     *branch // the child whose end last woke it
	cancelled *Error

	parent *branch
	index  int // among the parent's children
	value  starlark.Value
	fault  *Error

	afar
}

// afar is what a branch needs if it works for a runner, or waits for one.
type afar struct {
	errand
	parked bool   // it waits to be woken
	finish func() // called at its end, in place of waking a parent
}

// An errand is what a branch that works for a runner hands down to its children.
type errand struct {
	serves  *relay
	mode    effect.Mode
	where   string // the position of the runner's request
	tidies  bool   // its call has been stopped, or has spent its budget
	stopped *Error // it began after a stop, with which all that is not tidying up fails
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
		if b.finish != nil {
			b.finish()
		}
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
	case b.ctx.Err() != nil && b.stopped == nil:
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
		if why.Failure.Kind != failure.Budget || e.Extensions.Listens() {
			b.queue.Interrupt(b.awaited.ID, why.Failure)
		}
	default:
		b.queue.Interrupt(b.awaited.ID, why.Failure)
	}
	b.cancelChildren(why)
	b.wake()
}

func (b *branch) cancelChildren(why *Error) { b.cancelSome(why, func(*branch) bool { return true }) }

func (b *branch) cancelSome(why *Error, chosen func(*branch) bool) {
	for _, index := range slices.Sorted(maps.Keys(b.children)) {
		if child := b.children[index]; chosen(child) {
			child.cancel(why)
		}
	}
}

// park lets other branches run until one of them wakes b.
func (b *branch) park() {
	b.parked = true
	b.yield(struct{}{})
}

func (b *branch) wake() {
	if b.parked {
		b.parked = false
		b.ready = append(b.ready, b)
	}
}

// detach returns a new branch in b's call, whose end does not wake b.
func (b *branch) detach(path string) *branch {
	return &branch{scheduler: b.scheduler, path: path, via: b.via, frame: b.frame, task: b.task, housekeeping: b.housekeeping, afar: afar{errand: b.errand}}
}

// A lane is the path of a branch that has ended, and the counts from which another can go on under it.
type lane struct {
	path                     string
	steps, sessions, spawned int
}

func (b *branch) lane() lane { return lane{b.path, b.steps, b.sessions, b.spawned} }

func (b *branch) takeOver(l lane) {
	b.path, b.steps, b.sessions, b.spawned = l.path, l.steps, l.sessions, l.spawned
}

// lastStep returns the ID of the step that b made last.
func (b *branch) lastStep() string { return b.path + "#" + strconv.Itoa(b.steps) }

func (b *branch) nextStep() string { return b.path + "#" + strconv.Itoa(b.steps+1) }

// progress says how far b has come. It changes whenever b has waited, for a step or for other branches.
func (b *branch) progress() string { return b.lastStep() + "+" + strconv.Itoa(b.spawned) }

// await gives the queue a step, and lets other branches run until it has ended.
func (b *branch) await(c invocation, e effect.Effect) *Error {
	closing := b.tidies && effect.Tidies(e)
	if b.stopped != nil && !closing {
		return new(*b.stopped)
	}
	b.steps++
	id := b.lastStep()
	b.awaited = effect.Step{ID: id, Call: b.frame.id, Where: cmp.Or(c.where(), b.where), Via: b.via, Effect: e, Grant: c.grant, Mode: b.mode, Closing: closing}
	b.awaited.Item = b.task.at().ItemName()
	b.awaited.Housekeeping = b.housekeeping || c.housekeeping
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
		fault = stepError("", b.queue.Tell(effect.Step{Call: b.frame.id, Effect: e, Item: b.task.at().ItemName(), Housekeeping: b.housekeeping}))
	case *effect.Sleep, *effect.Now, *effect.UsageQuery, *effect.Quota, *effect.Close, *effect.Listen, *effect.LiveUsage, *effect.Away: // these do no work, so they leave lastFailure alone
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
	child := b.detach(b.path + "." + strconv.Itoa(index))
	child.parent = b
	child.index = index
	child.via = strings.TrimPrefix(b.via+"/"+how, "/")
	b.children[index] = child
	b.live++
	own := j.task
	if own == nil {
		own = b.task.part()
	}
	child.begin(guardOf(b.first).newThread(), func(thread *starlark.Thread) (starlark.Value, error) {
		return child.within(own, func() (starlark.Value, error) { return starlark.Call(thread, j.fn, j.args, nil) })
	})
}

// join waits for a child to end.
func (b *branch) join() *branch {
	b.yield(struct{}{})
	return b.ended
}

const maxBranches = 4096

// A job is one call, to be made in a branch.
type job struct {
	fn   starlark.Callable
	args starlark.Tuple
	task *task // nil if the branch has no name
}

// each(items, fn, limit=, name=) calls fn on every item at once, and returns how each went.
func each(c invocation) (starlark.Value, error) {
	var (
		items starlark.Iterable
		fn    starlark.Callable
		limit branchLimit
		name  starlark.Value
	)
	if err := c.unpackKeywords(2, "items", &items, "fn", &fn, "limit??", &limit, "name??", &name); err != nil {
		return nil, err
	}
	if limit == 0 && starlark.Len(items) > maxBranches {
		return nil, tooManyBranches()
	}
	var jobs []job
	for item := range starlark.Elements(items) {
		jobs = append(jobs, job{fn: fn, args: starlark.Tuple{item}})
	}
	if err := nameJobs(c, jobs, name); err != nil {
		return nil, err
	}
	results := make([]starlark.Value, len(jobs))
	err := gather(c, jobs, limit, func(i int, ended *branch) (_ bool, err error) {
		results[i], err = newAttempt(c.thread, ended.value, ended.fault)
		return false, err
	})
	return starlark.NewList(results), err
}

// parallel(fns, limit=) returns the functions' values in order, or raises the first error.
func parallel(c invocation) (starlark.Value, error) {
	var jobs jobList
	var limit branchLimit
	if err := c.unpackKeywords(1, "fns", &jobs, "limit??", &limit); err != nil {
		return nil, err
	}
	values := make([]starlark.Value, len(jobs))
	err := gather(c, jobs, limit, func(i int, ended *branch) (bool, error) {
		values[i] = ended.value
		return false, ended.fault.orNil()
	})
	return starlark.NewList(values), err
}

// race(fns) ends as the first of the functions does, and interrupts the others.
func race(c invocation) (value starlark.Value, err error) {
	var jobs jobList
	if err := c.unpack("fns", &jobs); err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, c.errorf("no functions, so none can win")
	}
	err = gather(c, jobs, 0, func(_ int, ended *branch) (bool, error) {
		value = ended.value
		return true, ended.fault.orNil()
	})
	return value, err
}

// gather runs jobs in branches, and passes each branch to settle as it ends. Once settle has had enough or
// returns an error, the other branches are cancelled. gather returns only when all of them have ended.
func gather(c invocation, jobs []job, limit branchLimit, settle func(i int, ended *branch) (enough bool, err error)) error {
	b := branchOf(c.thread)
	if b == nil {
		return c.errorf("%w", errDeclaring)
	}
	first, begun := b.spawned, 0
	b.spawned += len(jobs)
	b.children = map[int]*branch{}
	b.lastFailure = ""
	enough := false
	err := b.stopCause()
	for !enough && err == nil && (begun < len(jobs) || len(b.children) > 0) {
		switch {
		case begun == len(jobs) || limit > 0 && len(b.children) == int(limit):
			ended := b.join()
			err = b.stopCause()
			// After a breach of a limit, the child's error is better than b's own: it says where that happened.
			if ended.fault != nil && ended.fault.fatal && (err == nil || guardOf(c.thread).breach != nil) {
				err = ended.fault
			} else if err == nil {
				enough, err = settle(ended.index-first-1, ended)
			}
		case b.live == maxBranches:
			err = tooManyBranches()
		default:
			begun++
			b.spawn(c.name, first+begun, jobs[begun-1])
		}
	}
	b.cancelChildren(cancellation(err))
	for len(b.children) > 0 {
		b.join()
	}
	for _, j := range jobs {
		if j.task != nil && !j.task.begun {
			j.task.end(cancellation(nil))
		}
	}
	return err
}

func tooManyBranches() error {
	return overLimit("more than %d branches at once; give each() or parallel() a limit=", maxBranches)
}

// cancellation returns what gather's remaining branches end with: err if it is fatal, else an interruption.
func cancellation(err error) *Error {
	if err != nil {
		if fault := errorOf(err); fault.fatal {
			return fault
		}
	}
	return &Error{Failure: failure.New(failure.Interrupted, "the flow no longer waits for this"), fatal: true, needless: true}
}

// jobList unpacks a list of functions that take no arguments.
type jobList []job

func (l *jobList) Unpack(v starlark.Value) error {
	items, ok := v.(starlark.Iterable)
	if !ok {
		return fmt.Errorf("got %s, want a list of functions", v.Type())
	}
	for item := range starlark.Elements(items) {
		fn, ok := item.(starlark.Callable)
		if !ok {
			return fmt.Errorf("got %s in the list, want only functions; write lambda: f(x), not f(x)", item.Type())
		}
		*l = append(*l, job{fn: fn})
	}
	return nil
}

// A branchLimit is how many branches may run at once; 0 is all.
type branchLimit int

func (l *branchLimit) Unpack(v starlark.Value) error {
	if err := starlark.AsInt(v, (*int)(l)); err != nil || *l < 1 {
		return fmt.Errorf("got %s, want a whole number from 1, or None", v)
	}
	return nil
}

// paramsPassedOn names the params that b has just read and gives to callee unchanged, as in params = {"check": ctx.params.check}.
// A resume that changes such a param changes it in callee too.
func (b *branch) paramsPassedOn(callee *frame, given dictOf[starlark.Value]) (names []string) {
	for _, entry := range given {
		read := b.readings[entry.name]
		own, theirs := b.frame.flow.Param(entry.name), callee.flow.Param(entry.name)
		if own == nil || theirs == nil || own.Type != theirs.Type || read.at != b.progress() {
			continue
		}
		if bytes.Equal(read.value, decl.EncodeParam(callee.params[entry.name])) {
			names = append(names, entry.name)
		}
	}
	return names
}
