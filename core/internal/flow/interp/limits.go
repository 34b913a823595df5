package interp

import (
	"cmp"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/sdk/plugin/failure"
)

const (
	maxPrompt       = 16 << 20
	maxSteps        = 100_000_000 // Starlark steps between two effects
	maxDepth        = 10_000      // nested Starlark calls
	maxDeclareSteps = 1_000_000
	maxDeclareBytes = 512 << 20
)

const guardKey = "guard"

// A guard stops threads that compute without end. It counts steps rather than
// time, so that a flow stops at the same point on every machine.
type guard struct {
	steps  uint64        // how many steps all its threads together may take between two effects
	stride uint64        // steps between two checks
	more   func() *Error // a further check, whose error must be fatal
	memory *memoryWatch
	taken  uint64 // steps taken since the last effect
	breach *Error // why it stopped the threads
}

// newThread returns a thread that may take so many steps between two effects.
// Every stride steps it checks that, the depth of calls, and more (if not nil).
func newThread(steps, stride uint64, more func() *Error) *starlark.Thread {
	return (&guard{steps: steps, stride: stride, more: more, memory: newMemoryWatch(maxHeld)}).newThread()
}

// newThread returns another thread under the guard. It counts one stride at once, or many short threads would cost nothing.
func (g *guard) newThread() *starlark.Thread {
	g.taken += g.stride
	thread := &starlark.Thread{OnMaxSteps: g.check}
	thread.SetMaxExecutionSteps(g.stride)
	thread.SetLocal(guardKey, g)
	return thread
}

func (g *guard) check(thread *starlark.Thread) {
	thread.SetMaxExecutionSteps(thread.Steps + g.stride)
	g.count(thread, g.stride)
}

// count adds steps to those taken, and cancels the thread if it is over a limit.
func (g *guard) count(thread *starlark.Thread, steps uint64) {
	g.taken += steps
	switch {
	case g.breach != nil:
	case g.taken > g.steps:
		g.breach = overLimit("took %d steps without a turn, a command or another effect; is a loop missing its end?", g.steps)
	case thread.CallStackDepth() > maxDepth:
		g.breach = overLimit("calls are nested more than %d deep; is a recursion missing its end?", maxDepth)
	case g.more != nil:
		g.breach = g.more()
	}
	if g.breach != nil {
		thread.Cancel(g.breach.Error())
	}
}

// spend counts the work of a function of the library as steps, since Starlark counts the whole call as one.
func spend(thread *starlark.Thread, steps uint64) error {
	g := guardOf(thread)
	g.breach = cmp.Or(g.breach, g.memory.breach())
	g.count(thread, steps)
	if g.breach != nil {
		return g.breach.Failure // faultOn reports the breach itself
	}
	return nil
}

// newDeclaringThread returns a thread for a file's top level. It also bounds memory, since each step can double a string.
func newDeclaringThread() *starlark.Thread {
	start := readMetric(heapAllocated)
	return newThread(maxDeclareSteps, 8, func() *Error {
		if readMetric(heapAllocated)-start > maxDeclareBytes {
			return overLimit("the top level uses more than %d MiB; move the work into the flow's function", maxDeclareBytes>>20)
		}
		return nil
	})
}

func guardOf(thread *starlark.Thread) *guard {
	g, _ := thread.Local(guardKey).(*guard)
	return g
}

// faultOn returns the Error for what Starlark code returned on a thread from newThread, or nil for nil.
// If the thread was stopped for going over a limit, that is the cause, whatever Starlark says.
func faultOn(thread *starlark.Thread, err error) *Error {
	if err == nil {
		return nil
	}
	fault := errorOf(err)
	g := guardOf(thread)
	g.breach = cmp.Or(g.breach, g.memory.breach())
	if g.breach != nil {
		fault.Failure = g.breach.Failure
		fault.cause = g.breach.cause
		fault.fatal = true
		fault.needless = false
		fault.call = ""
	}
	return fault
}

// boundedRange is range(), limited to as many items as the thread may take steps. Built-ins such as list and max walk a whole
// range in one step, where the guard cannot stop them.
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

const (
	maxHeld    = 4 << 30
	lookPeriod = 10 * time.Millisecond
)

// A memoryWatch stops a flow that holds too much memory. One Starlark step can allocate a gigabyte, so the guard's checks come too
// seldom, and measuring at every step costs too much. So it measures on a timer, which runs only while Starlark does.
type memoryWatch struct {
	limit, before uint64 // how much the heap may grow, and its size at the start
	running       atomic.Pointer[starlark.Thread]
	due           atomic.Bool // a look is scheduled
	over          atomic.Bool
}

func newMemoryWatch(limit uint64) *memoryWatch {
	return &memoryWatch{limit: limit, before: readMetric(heapObjects)}
}

// follow tells the watch which thread is running from now on; nil is none.
func (w *memoryWatch) follow(thread *starlark.Thread) {
	w.running.Store(thread)
	w.attend(thread)
}

// attend cancels the running thread if the limit has been passed, and otherwise makes sure that a look is scheduled.
func (w *memoryWatch) attend(thread *starlark.Thread) {
	switch {
	case thread == nil:
	case w.over.Load():
		thread.Cancel("too much memory")
	case !w.due.Swap(true): // no look was scheduled yet
		time.AfterFunc(lookPeriod, w.look)
	}
}

func (w *memoryWatch) look() {
	if readMetric(heapObjects) > w.before+w.limit {
		runtime.GC() // garbage does not count against the flow
		if readMetric(heapLive) > w.before+w.limit {
			w.over.Store(true)
		}
	}
	w.due.Store(false)
	w.attend(w.running.Load())
}

// breach returns why the watch has stopped the flow, or nil.
func (w *memoryWatch) breach() *Error {
	if !w.over.Load() {
		return nil
	}
	return overLimit("the flow holds more than %d MiB; keep large data in files", w.limit>>20)
}

const (
	heapObjects   = "/memory/classes/heap/objects:bytes" // the heap now, garbage included
	heapLive      = "/gc/heap/live:bytes"                // what survived the last collection
	heapAllocated = "/gc/heap/allocs:bytes"              // all that was ever allocated
)

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
