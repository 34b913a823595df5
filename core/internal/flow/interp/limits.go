package interp

import (
	"cmp"

	"go.starlark.net/starlark"

	"hmz.local/sdk/plugin/failure"
)

const (
	maxPrompt       = 16 << 20
	maxSteps        = 100_000_000 // between two effects
	maxDepth        = 10_000      // of Starlark calls
	maxDeclareSteps = 1_000_000
	maxDeclareBytes = 512 << 20
)

const guardKey = "guard"

// A guard stops threads that compute without end. It counts steps rather than
// time, so that a flow stops at the same place on every machine.
type guard struct {
	steps  uint64 // allowed between two effects, over all its threads
	stride uint64
	more   func() *Error
	memory *memoryWatch
	taken  uint64 // since the last effect
	breach *Error // why it stopped the threads
}

// newThread returns a thread that may take so many steps between two effects.
// Every stride steps it checks that, the depth of calls, and more (if not nil).
func newThread(steps, stride uint64, more func() *Error) *starlark.Thread {
	return (&guard{steps: steps, stride: stride, more: more, memory: newMemoryWatch(maxHeld)}).newThread()
}

// newThread charges a stride in advance, or many short threads would cost nothing.
func (g *guard) newThread() *starlark.Thread {
	g.taken += g.stride
	thread := &starlark.Thread{OnMaxSteps: g.check}
	thread.SetMaxExecutionSteps(g.stride)
	thread.SetLocal(guardKey, g)
	return thread
}

func (g *guard) check(thread *starlark.Thread) {
	thread.SetMaxExecutionSteps(thread.Steps + g.stride)
	switch g.taken += g.stride; {
	case g.breach != nil:
	case g.taken > g.steps:
		g.breach = raise(failure.Limit, "took %d steps without a turn, a command or another effect; is a loop missing its end?", g.steps)
	case thread.CallStackDepth() > maxDepth:
		g.breach = raise(failure.Limit, "calls are nested more than %d deep; is a recursion missing its end?", maxDepth)
	case g.more != nil:
		g.breach = g.more()
	}
	if g.breach != nil {
		g.breach.fatal = true
		thread.Cancel(g.breach.Error())
	}
}

// newDeclaringThread also watches memory, since a few steps can double a string.
func newDeclaringThread() *starlark.Thread {
	start := readMetric(heapAllocated)
	return newThread(maxDeclareSteps, 8, func() *Error {
		if readMetric(heapAllocated)-start > maxDeclareBytes {
			return raise(failure.Limit, "the top level uses more than %d MiB; move the work into the flow's function", maxDeclareBytes>>20)
		}
		return nil
	})
}

func guardOf(thread *starlark.Thread) *guard {
	g, _ := thread.Local(guardKey).(*guard)
	return g
}

// interpret runs Starlark code on a thread from newThread.
func interpret(thread *starlark.Thread, code func() error) *Error {
	err := code()
	if err == nil {
		return nil
	}
	fault := errorOf(err)
	g := guardOf(thread)
	g.breach = cmp.Or(g.breach, g.memory.breach())
	if breach := g.breach; breach != nil {
		fault.Failure, fault.cause, fault.fatal, fault.needless, fault.call = breach.Failure, breach.cause, true, false, ""
	}
	return fault
}

// boundedRange is range(), no longer than the thread's allowance of steps.
// Built-ins such as list and max walk a range in one step, out of the guard's sight.
func boundedRange(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	numbers, err := starlark.Call(thread, starlark.Universe["range"], args, kwargs)
	if err != nil {
		return nil, err
	}
	if n, most := starlark.Len(numbers), guardOf(thread).steps; n < 0 || uint64(n) > most {
		return nil, raise(failure.Limit, "%s has more than %d items; use a while loop", numbers, most)
	}
	return numbers, nil
}
