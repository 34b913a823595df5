package interp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

// maxUntold is how many messages may wait for a runner in lock step to be idle.
const maxUntold = 100_000

// A relay joins one process of a runner to the scheduler. Each Run or Invoke that it sends is a [scope], and each request in that
// becomes a child branch. Only the branch that is running uses it.
//
// With a runner in lock step, the branch that has a message for it also takes its whole response, so the
// runner is as deterministic as Starlark. With any other, a branch of its own waits for the messages.
type relay struct {
	*pipe
	scheduler *scheduler
	flow      *Flow
	lockStep  bool
	values    *wire
	found     map[string]*Flow // the flows in the runner's language that it has been told of, by path

	lastScope int64
	scopes    map[int64]*scope  // until each has ended
	calls     map[*frame]*scope // the scope that runs each call's function
	requests  map[int64]*branch // the open ones
	working   int               // the branches that serve a request or a release

	retriable bool // in lock step, a step has failed

	untold  [][]byte // in lock step, the lines that wait for Idle
	telling bool
	refused int    // requests that came too late, since the flow last waited
	fault   *Error // why the runner is of no more use
}

// openRelay starts the runner of the flow that b is in.
func openRelay(b *branch) (*relay, error) {
	f := b.frame.flow
	if b.start == nil {
		return nil, raise(failure.Unsupported, "flow %s is written in %s, which cannot be run here", f.Name, f.Runner.Language)
	}
	process, err := b.start(context.WithoutCancel(b.ctx), f.Runner, f.Path, b.reach())
	if err != nil {
		return nil, &Error{Failure: failure.New(failure.From(err).Kind, "flow %s: %v", f.Name, err), fatal: true}
	}
	r := &relay{
		pipe: openPipe(process, !f.Restarts()), scheduler: b.scheduler, flow: f, lockStep: !f.Restarts(), found: map[string]*Flow{f.Path: f},
		scopes: map[int64]*scope{}, calls: map[*frame]*scope{}, requests: map[int64]*branch{},
	}
	r.values = newWire(r, guardOf(b.first).newThread())
	if !r.lockStep {
		b.detach(b.path+".inbox").begin(guardOf(b.first).newThread(), r.listen)
	}
	return r, nil
}

// reach returns the environments of the call that b is in.
func (b *branch) reach() runner.Reach {
	placeOf := func(given envArg) runner.Place {
		return runner.Place{Env: string(given.name()), Grant: given.env().role.Grant}
	}
	reach := runner.Reach{Workspace: placeOf(b.frame.workspace), Prefix: b.path + "."}
	for _, given := range b.frame.envs {
		reach.Envs = append(reach.Envs, placeOf(given))
	}
	return reach
}

// listen handles the messages of a runner that runs freely, until the pipe is closed.
func (r *relay) listen(thread *starlark.Thread) (starlark.Value, error) {
	b := branchOf(thread)
	defer context.AfterFunc(b.ctx, r.ring)()
	for {
		fault := b.await(invocation{thread: thread}, &effect.Wait{Ready: r.rung, Thinking: func() bool { return r.working == 0 }})
		select {
		case <-r.closed:
			return starlark.None, nil
		default:
		}
		if fault != nil {
			r.fail(fault)
			return starlark.None, nil
		}
		for range len(r.inbox) { // and no more, so that a flood cannot keep the other branches from running
			r.handle(<-r.inbox)
		}
		r.checkClocks()
	}
}

// checkClocks stops the scopes if the run has ended, and gives up on those that have taken too long to stop.
func (r *relay) checkClocks() {
	var due []int64
	for id, s := range r.scopes {
		if s.why == nil && r.scheduler.ctx.Err() != nil || s.why != nil && !time.Now().Before(s.stopBy) {
			due = append(due, id)
		}
	}
	slices.Sort(due)
	for _, id := range due {
		if s := r.scopes[id]; s != nil && s.why == nil {
			s.stop(stopped(r.scheduler.ctx))
		} else if s != nil {
			s.end()
		}
	}
}

// tell sends the runner a message. In lock step, the runner's whole response has been handled when the outermost call returns.
func (r *relay) tell(m contract.Message) {
	if r.fault != nil {
		return
	}
	line := encodeMessage(m)
	if len(line) > contract.MaxMessage {
		tooLong := raise(failure.Limit, "the value takes more than %d MiB as JSON; keep large data in files", contract.MaxMessage>>20)
		if m.Type != contract.Result {
			r.fail(tooLong)
			return
		}
		line = encodeMessage(contract.Message{Type: m.Type, ID: m.ID, Error: r.values.encodeError(tooLong)})
	}
	if !r.lockStep {
		if !r.send(line) {
			r.blame(failure.Limit, "does not read its answers")
		}
		return
	}
	r.untold = append(r.untold, line)
	if len(r.untold) > maxUntold {
		r.blame(failure.Limit, "made more than %d requests without waiting for one; is a loop missing its end?", maxUntold)
	}
	if r.telling {
		return
	}
	r.telling = true
	for len(r.untold) > 0 && r.fault == nil {
		r.send(r.untold[0]) // there is room, since the runner has read all before it
		r.untold = r.untold[1:]
		r.awaitIdle()
	}
	r.untold = nil
	r.telling = false
	r.refused = 0
	r.checkStuck()
}

func (r *relay) awaitIdle() {
	r.awaited.Store(true)
	defer r.awaited.Store(false)
	for r.fault == nil {
		select {
		case d := <-r.inbox:
			if d.Type == contract.Idle {
				return
			}
			r.handle(d)
		case <-r.scheduler.ctx.Done():
			r.fail(stopped(r.scheduler.ctx))
		}
	}
}

// checkStuck fails a runner in lock step that is idle, and to which nothing more can come.
func (r *relay) checkStuck() {
	if !r.lockStep || len(r.scopes) == 0 {
		return
	}
	held := 0 // the working branches that themselves wait for the runner
	for _, s := range r.scopes {
		if s.branch.serves == r {
			held++
		}
	}
	if r.working <= held {
		r.blame(failure.Script, "waits for something that nothing can bring about; is a promise never settled?")
	}
}

func (r *relay) handle(d delivery) {
	if r.fault != nil {
		return
	}
	if d.fault != nil {
		r.blame(d.fault.Kind, "%s", d.fault.Message)
		return
	}
	switch d.Type {
	case contract.Request:
		r.request(d.Message)
	case contract.Cancel:
		if b := r.requests[d.ID]; b != nil {
			b.cancel(cancellation(nil))
		}
	case contract.Release:
		r.release(d.Object)
	case contract.Return:
		if s := r.scope(d.ID); s != nil {
			s.returned = d.Message
			s.end()
		}
	case contract.Idle: // from a runner that runs freely, it means nothing
	default:
		r.blame(failure.Failed, "sent a message of the unknown type %.40q", d.Type)
	}
}

// scope returns an open Run or Invoke, or nil. It fails the runner if there has never been one of that ID.
func (r *relay) scope(id int64) *scope {
	if id < 1 || id > r.lastScope {
		r.blame(failure.Failed, "named the run or invoke %d, which hmz has not sent", id)
	}
	return r.scopes[id]
}

func (r *relay) request(m contract.Message) {
	s := r.scope(m.In)
	switch {
	case r.requests[m.ID] != nil || m.ID < 1:
		r.blame(failure.Failed, "sent a request with the ID %d, which is not a free one", m.ID)
	case r.scheduler.live >= maxBranches || r.refused >= maxBranches:
		r.blame(failure.Limit, "has more than %d requests open at once; start fewer at a time", maxBranches)
	case s != nil:
		s.serve(m)
	default:
		if r.lockStep {
			r.refused++
		}
		over := r.values.encodeError(raise(failure.Interrupted, "%.80s: the call that this is part of has ended", m.Name))
		over.Fatal = true
		r.tell(contract.Message{Type: contract.Result, ID: m.ID, Error: over})
	}
}

// release forgets an object, and closes it if it is a session.
func (r *relay) release(id int64) {
	held, known := r.values.drop(id)
	if !known {
		return
	}
	if s, isSession := handleOf[*session](held.object); isSession {
		call := r.calls[held.frame]
		call.unwanted = append(call.unwanted, s)
		call.closeUnwanted()
	}
}

// forget drops all that the runner holds of a call that is over.
func (r *relay) forget(f *frame) {
	delete(r.calls, f)
	r.values.dropAllOf(f)
}

// blame ends the run because of something that the runner has done.
func (r *relay) blame(kind failure.Kind, format string, args ...any) {
	what := fmt.Sprintf(format, args...)
	r.fail(&Error{Failure: failure.New(kind, "flow %s: %s%s %s", r.flow.Name, contract.Prefix, r.flow.Runner.Name, what), fatal: true})
}

// fail ends the process, and every open scope with fault.
func (r *relay) fail(fault *Error) {
	if r.fault != nil {
		return
	}
	r.fault = fault
	r.close()
	for _, id := range slices.Sorted(maps.Keys(r.scopes)) {
		s := r.scopes[id]
		s.stop(fault)
		s.end()
	}
}
