package interp

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/sdk/plugin/failure"
)

const (
	maxHeld    = 4 << 30
	lookPeriod = 10 * time.Millisecond
)

// A memoryWatch stops a flow that holds too much. One step can take a gigabyte,
// so a stride is too long to wait, and a look costs too much for every step.
// It looks from another goroutine, and only after Starlark has run.
type memoryWatch struct {
	limit, before uint64 // what the heap may grow by, and from
	running       atomic.Pointer[starlark.Thread]
	due           atomic.Bool // a look is on its way
	over          atomic.Bool
}

func newMemoryWatch(limit uint64) *memoryWatch {
	return &memoryWatch{limit: limit, before: readMetric(heapObjects)}
}

// follow says which thread runs from now on; nil is none.
func (w *memoryWatch) follow(thread *starlark.Thread) {
	w.running.Store(thread)
	w.attend(thread)
}

func (w *memoryWatch) attend(thread *starlark.Thread) {
	switch {
	case thread == nil:
	case w.over.Load():
		thread.Cancel("too much memory")
	case !w.due.Swap(true):
		time.AfterFunc(lookPeriod, w.look)
	}
}

func (w *memoryWatch) look() {
	if readMetric(heapObjects) > w.before+w.limit {
		runtime.GC() // garbage is not held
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
	fault := raise(failure.Limit, "the flow holds more than %d MiB; keep large data in files", w.limit>>20)
	fault.fatal = true
	return fault
}

const (
	heapObjects   = "/memory/classes/heap/objects:bytes" // garbage included
	heapLive      = "/gc/heap/live:bytes"                // at the last collection
	heapAllocated = "/gc/heap/allocs:bytes"              // ever
)

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
