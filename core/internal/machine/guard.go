package machine

import (
	"sync"
	"time"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/sweep"
)

// restAfter is how long a process must be idle before hmz checks that it really does nothing. Turns
// that follow each other at once are spared that check.
const restAfter = 100 * time.Millisecond

// A guard runs the sweeps for one process. Its zero value does nothing, and serves a process that has no layout.
type guard struct {
	plan  *layout.Plan
	watch *sweep.Watch
	tell  func(Notice)

	mu      sync.Mutex  // guards the rest
	timer   *time.Timer // set while the process is idle
	resting bool
}

// begin notes how the guarded files are, before the process can run.
func (g *guard) begin(sweeper *sweep.Sweeper, plan *layout.Plan, command *Command) (err error) {
	scope := plan.Scope(fence.Probe())
	g.plan = plan
	g.tell = command.Tell
	if len(scope.Guards)+len(scope.Roots) == 0 {
		return nil
	}
	g.watch, err = sweeper.Watch(scope, command.tellUndone)
	if err != nil {
		return fence.Failed(err)
	}
	return nil
}

func (c *Command) tellUndone(undone sweep.Undone) {
	c.Tell(Notice{Text: undone.String(), Undone: &undone})
}

func (g *guard) sweep() (whole bool) {
	if g.watch != nil {
		g.watch.Sweep()
	}
	return g.isWhole()
}

func (g *guard) end() {
	g.wake()
	if g.watch != nil {
		g.watch.End()
	}
	g.isWhole()
}

// isWhole reports whether all the fence's read-only mounts are still in place, and sends a notice for
// each that is not.
func (g *guard) isWhole() bool {
	if g.plan == nil || !fence.Probe().Namespaces {
		return true
	}
	lapsed := g.plan.Lapsed()
	for _, path := range lapsed {
		g.tell(Notice{Text: path + " was replaced from outside during a turn or command, which could write it from then on; check it"})
	}
	return len(lapsed) == 0
}

// rest makes the watch rest after [restAfter], unless wake is called first or look returns nil.
func (g *guard) rest(look func() (stillIdle func() bool)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watch == nil || g.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(restAfter, func() {
		stillIdle := look()
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.timer == timer && stillIdle != nil {
			g.watch.Rest(stillIdle)
			g.resting = true
		}
	})
	g.timer = timer
}

func (g *guard) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.timer != nil {
		g.timer.Stop()
	}
	if g.resting {
		g.watch.Wake()
	}
	g.timer = nil
	g.resting = false
}
