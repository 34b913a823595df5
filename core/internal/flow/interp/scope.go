package interp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

// stopGrace is how long a runner that runs freely has to tidy up after a Stop.
const stopGrace = 30 * time.Second

// A scope is one Run or Invoke: a branch that waits for a runner to return, while its children serve the runner's requests.
type scope struct {
	relay  *relay
	id     int64
	branch *branch
	frame  *frame
	prefix string // of its children's paths

	children int                  // how many it has had
	asked    map[[8]byte]int      // in lock step, how often each request has been made
	lanes    []lane               // otherwise, ended children whose paths are free for the next ones
	closers  map[*branch]struct{} // the children that close a released session

	works works

	why      *Error // why it was stopped
	stopBy   time.Time
	ended    bool
	returned contract.Message

	// These two are used only in the scope that runs a call's function.
	spent    *Error     // the last error of a spent budget that the call was let catch
	unwanted []*session // released, and not yet closed
}

// enter sends a Run or an Invoke, and returns what the runner does. isCall says that it runs the function of a flow.
func (r *relay) enter(thread *starlark.Thread, m contract.Message, args starlark.Tuple, kwargs []starlark.Tuple, isCall bool) (starlark.Value, error) {
	b := branchOf(thread)
	if err := b.stopCause(); err != nil {
		return nil, err
	}
	if r.fault != nil {
		return nil, new(*r.fault)
	}
	b.spawned++
	b.children = map[int]*branch{}
	s := &scope{relay: r, branch: b, frame: b.frame, prefix: b.path + "." + strconv.Itoa(b.spawned) + "-", closers: map[*branch]struct{}{}, works: works{}}
	if err := r.values.encodeArguments(&m, s, args, kwargs); err != nil {
		return nil, err
	}
	r.lastScope++
	s.id = r.lastScope
	m.ID = s.id
	r.scopes[s.id] = s
	if isCall {
		r.calls[s.frame] = s
	}
	if isCall && !r.lockStep {
		s.watchDeadline()
	}
	r.tell(m)
	s.wait()
	s.works.stop()
	return s.outcome()
}

// wait returns once the scope and all its children have ended.
func (s *scope) wait() {
	b := s.branch
	for !s.ended {
		if err := b.stopCause(); err != nil && s.why == nil {
			s.stop(errorOf(err))
		} else {
			b.park()
		}
	}
	for len(b.children) > 0 {
		b.park()
	}
}

// outcome returns how a scope that has ended did so.
func (s *scope) outcome() (starlark.Value, error) {
	failed := s.returned.Error
	switch {
	case s.why != nil:
		return nil, new(*s.why)
	case failed == nil:
		return s.relay.values.decode(s.returned.Value, s.frame)
	case failed.Ref == 0 && failed.Kind == string(failure.Budget) && s.call().spent != nil:
		return nil, new(*s.call().spent)
	}
	return nil, s.relay.values.decodeError(failed)
}

// call returns the scope that runs the function of the call that s is in. For a hook or a tool, that is another one.
func (s *scope) call() *scope { return s.relay.calls[s.frame] }

// stop interrupts the scope's requests, and tells the runner that the scope must end.
func (s *scope) stop(why *Error) {
	if s.why != nil {
		return
	}
	s.why = why
	s.branch.cancelChildren(why)
	if s.ended {
		return
	}
	r := s.relay
	if r.lockStep {
		s.end()
	} else {
		s.stopBy = time.Now().Add(stopGrace)
		time.AfterFunc(stopGrace, r.ring)
	}
	r.tell(contract.Message{Type: contract.Stop, ID: s.id, Error: r.values.encodeError(why)})
}

// end takes no more requests, and interrupts those that are open. Released sessions still close, so that their hooks fire.
func (s *scope) end() {
	if s.ended {
		return
	}
	s.ended = true
	delete(s.relay.scopes, s.id)
	s.branch.cancelSome(cmp.Or(s.why, cancellation(nil)), func(child *branch) bool {
		_, closes := s.closers[child]
		return !closes
	})
	s.branch.wake()
}

// spawn runs body in a child, and then calls done. name goes into the child's path.
func (s *scope) spawn(name string, body func(*starlark.Thread) (starlark.Value, error), done func(*branch)) *branch {
	b := s.branch
	s.children++
	index := s.children
	child := b.detach(s.prefix + name)
	child.stopped = cmp.Or(s.why, b.stopped)
	child.tidies = b.tidies || s.why != nil || s.call().spent != nil
	if child.mode == effect.Ordered {
		child.mode = effect.Keyed
	}
	child.finish = func() {
		b.live--
		delete(b.children, index)
		done(child)
		if s.ended {
			b.wake()
		}
	}
	b.children[index] = child
	b.live++
	child.begin(guardOf(b.first).newThread(), body)
	return child
}

// work is spawn for a child that works for the runner. key is the same for equal work.
func (s *scope) work(key [8]byte, body func(*starlark.Thread) (starlark.Value, error), done func(*branch)) *branch {
	r := s.relay
	name := strconv.Itoa(s.children)
	if r.lockStep { // a resume may come to the requests in another order, so their order must not show in the steps' IDs
		if s.asked == nil {
			s.asked = map[[8]byte]int{}
		}
		s.asked[key]++
		name = hex.EncodeToString(key[:]) + "-" + strconv.Itoa(s.asked[key])
	}
	r.working++
	child := s.spawn(name, body, func(ended *branch) {
		r.working--
		if !r.lockStep {
			s.lanes = append(s.lanes, ended.lane())
		}
		done(ended)
		s.call().closeUnwanted()
		r.checkStuck()
	})
	child.serves = r
	if last := len(s.lanes) - 1; last >= 0 { // so that requests which follow each other share a line in a trace
		child.takeOver(s.lanes[last])
		s.lanes = s.lanes[:last]
	}
	return child
}

// watchDeadline stops the scope when its call has run out of time, even if the runner asks for nothing.
func (s *scope) watchDeadline() {
	s.spawn("clock", func(thread *starlark.Thread) (starlark.Value, error) {
		return starlark.None, branchOf(thread).await(invocation{thread: thread}, &effect.Deadline{}).orNil()
	}, func(ended *branch) {
		if ended.cancelled == nil && ended.fault != nil && ended.fault.fatal {
			s.stop(ended.fault)
		}
	})
}

// serve carries out a request, and sends its result.
func (s *scope) serve(m contract.Message) {
	r := s.relay
	if err := s.branch.stopCause(); err != nil && !r.lockStep {
		s.stop(errorOf(err)) // now, so that the request counts as tidying up
	}
	if fn := s.boardFunction(m); fn != nil {
		s.serveOnBoard(m, fn)
		return
	}
	request, err := r.values.decodeRequest(m, s.frame)
	if r.fault != nil {
		return
	}
	body := func(thread *starlark.Thread) (starlark.Value, error) {
		if err != nil {
			return nil, err
		}
		return starlark.Call(thread, request.fn, request.args, request.kwargs)
	}
	if r.lockStep && m.Object == 0 && m.Name == "print" { // it never waits, and a loop may print more lines than there may be branches
		value, err := body(s.branch.thread)
		s.answer(m, "", value, faultOn(s.branch.thread, err))
		return
	}
	var key [8]byte
	if r.lockStep {
		key = r.values.keyOf(m, request)
	}
	child := s.work(key, body, func(ended *branch) {
		delete(r.requests, m.ID)
		if ended.cancelled != nil && ended.fault != nil {
			ended.fault = new(*ended.cancelled)
			ended.fault.needless = true
		}
		name := ended.path
		if _, isAgent := handleOf[actor](ended.value); isAgent { // agents that are derived alike are alike, whichever came first
			name = s.prefix + hex.EncodeToString(key[:])
		}
		s.answer(m, name, ended.value, ended.fault)
	})
	child.where = position(m.Where)
	child.task = s.taskOf(m)
	r.requests[m.ID] = child
}

// answer sends the result of a request. name tells the objects in it from all others.
func (s *scope) answer(request contract.Message, name string, value starlark.Value, fault *Error) {
	r := s.relay
	result := contract.Message{Type: contract.Result, ID: request.ID}
	if fault == nil {
		var err error
		result.Value, err = r.values.encode(value, s.frame, name)
		fault = faultOn(s.branch.thread, err)
	}
	if fault != nil {
		fault.where = cmp.Or(fault.where, position(request.Where))
		r.retriable = r.retriable || r.lockStep && fault.Origin != ""
		result.Value = nil
		result.Error = r.values.encodeError(fault)
		switch {
		case !fault.fatal || fault.needless:
			result.Error.Fatal = s.why != nil && fault.fatal
		case fault.Failure.Kind == failure.Budget && !r.lockStep && s.why == nil: // such a flow may catch it, and finish its work
			s.call().spent = fault
			result.Error.Fatal = false
		default:
			s.stop(fault)
		}
	}
	if !r.lockStep || !s.ended || s.id > 1 { // in lock step, nothing is left to wait for the results of a Run that has ended
		r.tell(result)
	}
}

// position returns a runner's word on where a request was made, if that is fit to show.
func position(where string) string {
	if len(where) > 1024 || strings.ContainsFunc(where, unicode.IsControl) {
		return ""
	}
	return where
}

// closeUnwanted closes the released sessions that are not in a turn. Those of a call that is ending close with it.
func (s *scope) closeUnwanted() {
	if s.ended || s.why != nil {
		return
	}
	s.unwanted = slices.DeleteFunc(s.unwanted, func(released *session) bool {
		if released.busy {
			return false
		}
		key := sha256.Sum256([]byte(released.ID))
		closer := s.work([8]byte(key[:8]), func(thread *starlark.Thread) (starlark.Value, error) {
			if released.busy { // a request that came before the release has begun its turn meanwhile
				s.unwanted = append(s.unwanted, released)
				return starlark.None, nil
			}
			if !s.ended {
				s.frame.sessions = slices.DeleteFunc(s.frame.sessions, func(open *session) bool { return open == released })
			}
			return starlark.None, released.end(invocation{thread: thread, name: "session"}, true)
		}, func(ended *branch) {
			delete(s.closers, ended)
			if ended.fault != nil && ended.cancelled == nil {
				s.stop(ended.fault)
			}
		})
		s.closers[closer] = struct{}{}
		return true
	})
}

// A foreignFunction is a function in a runner's process.
type foreignFunction struct {
	relay *relay
	id    int64
}

func (f *foreignFunction) Name() string         { return "function " + strconv.FormatInt(f.id, 10) }
func (f *foreignFunction) String() string       { return "<" + f.Name() + ">" }
func (f *foreignFunction) Type() string         { return "function" }
func (f *foreignFunction) Freeze()              {}
func (f *foreignFunction) Truth() starlark.Bool { return true }
func (f *foreignFunction) Hash() (uint32, error) {
	return 0, fmt.Errorf("unhashable type: %s", f.Type())
}

func (f *foreignFunction) CallInternal(thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	return f.relay.enter(thread, contract.Message{Type: contract.Invoke, Function: f.id}, args, kwargs, false)
}

// entry returns the function of a flow, which the runner is asked to run by m.
func (r *relay) entry(m contract.Message) starlark.Callable {
	return builtin("flow", func(c invocation) (starlark.Value, error) { return r.enter(c.thread, m, c.args, nil, true) })
}
