// Package pool keeps idle helpers, which are processes in a fence that can be used again.
package pool

import (
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/machine/fence"
)

const (
	// Most is how many helpers may be idle at once. The one that has waited longest makes room.
	Most = 16
	// patience is how long a helper waits for its next command.
	patience = 5 * time.Second
)

// A Helper is what a pool keeps.
type Helper interface {
	// End ends the helper, and returns once it has gone.
	End()
}

// A Pool is safe for concurrent use, and its zero value is ready.
type Pool struct {
	mu     sync.Mutex
	idle   []*entry // the oldest first
	closed bool
	ending sync.WaitGroup
}

type entry struct {
	identity, dir string
	helper        Helper
	timer         *time.Timer
}

// Take returns an idle helper whose fence has that identity, or nil. The caller ends it, or puts it back.
func (p *Pool) Take(identity string) Helper {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range slices.Backward(p.idle) {
		if e.identity == identity {
			e.timer.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return e.helper
		}
	}
	return nil
}

// Put keeps a helper that works in dir, for a while.
func (p *Pool) Put(identity, dir string, helper Helper) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		helper.End()
		return
	}
	if len(p.idle) == Most {
		oldest := p.idle[0]
		p.end(func(e *entry) bool { return e == oldest })
	}
	kept := &entry{identity: identity, dir: dir, helper: helper}
	kept.timer = time.AfterFunc(patience, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.end(func(e *entry) bool { return e == kept })
	})
	p.idle = append(p.idle, kept)
}

// Vacate begins to end the idle helpers that work in or under dir. wait returns once they have gone.
func (p *Pool) Vacate(dir string) (wait func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.end(func(e *entry) bool { return fence.Within(e.dir, dir) }).Wait
}

// Close ends every idle helper, and returns once they have gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.end(func(*entry) bool { return true })
	p.mu.Unlock()
	p.ending.Wait()
}

// end begins to end the chosen helpers, and returns what waits for them. The mutex is held.
func (p *Pool) end(chosen func(*entry) bool) *sync.WaitGroup {
	these := new(sync.WaitGroup)
	p.idle = slices.DeleteFunc(p.idle, func(e *entry) bool {
		if !chosen(e) {
			return false
		}
		e.timer.Stop()
		these.Add(1)
		p.ending.Go(func() {
			defer these.Done()
			e.helper.End()
		})
		return true
	})
	return these
}
