package interp

import (
	"fmt"

	"go.starlark.net/starlark"

	"hmz.local/sdk/plugin/failure"
)

const maxBranches = 4096

// A job is one call, to be made in a branch.
type job struct {
	fn   starlark.Callable
	args starlark.Tuple
}

// each(items, fn, limit=) calls fn on every item at once, and returns how each went.
func each(c invocation) (starlark.Value, error) {
	var (
		items starlark.Iterable
		fn    starlark.Callable
		limit branchLimit
	)
	if err := c.unpackKeywords(2, "items", &items, "fn", &fn, "limit??", &limit); err != nil {
		return nil, err
	}
	if limit == 0 && starlark.Len(items) > maxBranches {
		return nil, tooManyBranches()
	}
	var jobs []job
	for item := range starlark.Elements(items) {
		jobs = append(jobs, job{fn, starlark.Tuple{item}})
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
	return err
}

func tooManyBranches() error {
	return overLimit("more than %d branches at once; give each() or parallel() a limit=", maxBranches)
}

// cancellation returns the error with which gather cancels its remaining branches: err if that is fatal, else one that says they
// are no longer needed.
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
