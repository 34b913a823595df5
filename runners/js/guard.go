package main

import (
	"fmt"
	"os"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/dop251/goja"
)

// limits bound what a script may use.
type limits struct {
	// computing is processor time in one step, so that neither a busy machine nor a sleeping one counts.
	computing time.Duration
	memory    uint64
}

var defaultLimits = limits{computing: 10 * time.Second, memory: 1 << 30}

// A guard interrupts a script that computes without end, or takes too much memory.
type guard struct {
	limits
	done chan struct{}

	mutex sync.Mutex
	step  *guardedStep // nil while every script waits
}

type guardedStep struct {
	engine *goja.Runtime
	path   string
	began  time.Duration // the processor time when the guard first saw this step
	breach string
}

func newGuard(l limits) *guard {
	g := &guard{limits: l, done: make(chan struct{})}
	go g.watch()
	return g
}

func (g *guard) close() { close(g.done) }

// during runs step, which runs the script at path on engine.
func (g *guard) during(engine *goja.Runtime, path string, step func()) {
	g.follow(&guardedStep{engine: engine, path: path})
	defer g.follow(nil)
	step()
}

func (g *guard) follow(step *guardedStep) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.step = step
}

func (g *guard) watch() {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-g.done:
			return
		case <-ticker.C:
			g.check()
		}
	}
}

// gracePeriod is how much longer a script may compute once it has been interrupted.
const gracePeriod = 3 * time.Second

func (g *guard) check() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	step := g.step
	if step == nil {
		return
	}
	now := processorTime()
	switch {
	case step.began == 0:
		step.began = now
		return
	case step.breach != "" && (now-step.began > gracePeriod || heapSize() > 2*g.memory):
		// The engine cannot interrupt a built-in, such as the match of a regular expression.
		fmt.Fprintf(os.Stderr, "%s: %s\n", step.path, step.breach)
		os.Exit(1) //nolint:gocritic // the lock ends with the process
	case step.breach != "":
		return
	case now-step.began > g.computing:
		step.breach = fmt.Sprintf("the script has computed for %v without waiting for an agent; is a loop missing its end?", g.computing)
	case heapSize() > g.memory:
		step.breach = fmt.Sprintf("the script uses more than %d MiB of memory; have the agents keep large data in files", g.memory>>20)
	default:
		return
	}
	step.began = now
	step.engine.Interrupt(step.breach)
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func heapSize() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
