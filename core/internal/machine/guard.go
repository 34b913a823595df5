package machine

import (
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/sweep"
)

// restAfter is how long a process is idle before hmz looks whether it is really doing
// nothing. Turns that follow each other at once never pay for that look.
const restAfter = 100 * time.Millisecond

// A guard sweeps after one process. Its zero value, for a process with no layout, does nothing.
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
	g.plan, g.tell = plan, command.Tell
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

// isWhole also tells of each mount that has lapsed.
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

// rest lets the watch rest soon, unless the process is woken first or look returns nil.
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
	g.timer, g.resting = nil, false
}

func (p *localProcess) SetIdle(idle bool) {
	if idle {
		p.guard.rest(p.lookIdle)
	} else {
		p.guard.wake()
	}
}

// lookIdle returns nil if the process has left a job running. Otherwise its result reports whether
// the process has said nothing since, has the same children, and has used next to no time.
func (p *localProcess) lookIdle() (stillIdle func() bool) {
	since, reads := time.Now(), p.reads.Load()
	pids, used := p.census()
	if len(p.Jobs()) > 0 {
		return nil
	}
	return func() bool {
		if p.reads.Load() != reads {
			return false
		}
		pidsNow, usedNow := p.census()
		allowed := 100*time.Millisecond + time.Since(since)/100 // for its timers and its collector
		return slices.Equal(pids, pidsNow) && usedNow-used <= allowed
	}
}
