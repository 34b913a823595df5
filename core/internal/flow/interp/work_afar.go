package interp

import (
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/record/board"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

// works holds the items that a runner has named in one [scope] and not yet ended, by the runner's own numbers.
// A runner cannot use work(), since that would change the IDs of the steps inside. It names its item in each request instead.
type works map[int64]*foreignWork

type foreignWork struct {
	*task
	held *task // keeps the phase that it was put in open; may be nil
}

func (w *foreignWork) end(fault *Error) {
	w.task.end(fault)
	if w.held != nil {
		if fault != nil && !fault.needless {
			fault = nil // an item's failure is not its phase's
		}
		w.held.end(fault)
	}
}

// stop ends the items that the runner has left open.
func (w works) stop() {
	for _, number := range slices.Sorted(maps.Keys(w)) {
		w[number].end(cancellation(nil))
	}
	clear(w)
}

// taskOf returns the work that a request is part of.
func (s *scope) taskOf(m contract.Message) *task {
	if w := s.works[m.Work]; w != nil {
		return w.task
	}
	return s.branch.task
}

// boardFunction returns the global function that a request names, if it only writes on the board. Those never wait.
func (s *scope) boardFunction(m contract.Message) starlark.Callable {
	if m.Object != 0 {
		return nil
	}
	fn := map[string]func(invocation) (starlark.Value, error){
		"add_work": s.addWork, "begin_work": s.beginWork, "end_work": s.endWork, "phase": phase, "status": status, "winner": winner,
	}[m.Name]
	if fn == nil {
		return nil
	}
	return builtin(m.Name, fn)
}

// serveOnBoard calls a function that boardFunction has returned, and sends its result.
func (s *scope) serveOnBoard(m contract.Message, fn starlark.Callable) {
	b := s.branch
	args, kwargs, err := s.relay.values.decodeArguments(m, s.frame)
	var value starlark.Value
	if err == nil {
		own := b.task
		b.task = s.taskOf(m)
		value, err = starlark.Call(b.thread, fn, args, kwargs)
		b.task = own
	}
	s.answer(m, "", value, faultOn(b.thread, err))
}

// addWork is add_work(number, name, phase=). It puts a queued item in that phase, or else in the current one.
func (s *scope) addWork(c invocation) (starlark.Value, error) {
	var (
		number int64
		name   starlark.Value
		stage  string
	)
	if err := c.unpack("number", &number, "name", &name, "phase??", &stage); err != nil {
		return nil, err
	}
	if number < 1 || s.works[number] != nil {
		return nil, c.errorf("%d is not a free number", number)
	}
	w := new(foreignWork)
	parent := s.branch.task
	if stage != "" {
		w.held = &task{board: parent.board, base: parent.base, item: parent.item, children: parent.children}
		w.held.enter(stage)
		parent = w.held
	}
	w.task = parent.addNamed(name).visit()
	s.works[number] = w
	return starlark.None, nil
}

func (s *scope) openWork(c invocation, number int64) (*foreignWork, error) {
	if s.works[number] == nil {
		return nil, c.errorf("no open work has the number %d; call add_work first", number)
	}
	return s.works[number], nil
}

// beginWork is begin_work(number).
func (s *scope) beginWork(c invocation) (starlark.Value, error) {
	var number int64
	if err := c.unpack("number", &number); err != nil {
		return nil, err
	}
	w, err := s.openWork(c, number)
	if err == nil && !w.begun {
		w.begin()
	}
	return starlark.None, err
}

// endWork is end_work(number, state=, why=).
func (s *scope) endWork(c invocation) (starlark.Value, error) {
	var (
		number int64
		state  stateArg
		why    string
	)
	if err := c.unpack("number", &number, "state??", &state, "why??", &why); err != nil {
		return nil, err
	}
	w, err := s.openWork(c, number)
	if err != nil {
		return nil, err
	}
	delete(s.works, number)
	switch board.State(state) {
	case board.Failed:
		w.end(raise(failure.Failed, "%s", why))
	case board.Stopped:
		w.end(cancellation(nil))
	default:
		w.end(nil)
	}
	return starlark.None, nil
}
