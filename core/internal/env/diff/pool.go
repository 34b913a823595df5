package diff

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
)

// maxIdle is how many trackers a [Pool] keeps that no open session has used.
const maxIdle = 16

// A Pool lends trackers, so that what one turn has learnt of a folder serves the next. It is safe for concurrent use.
type Pool struct {
	mu   sync.Mutex
	idle []*Tracker // the one that came back last is last
}

// A loan says whom a tracker serves.
type loan struct {
	place   place
	session string // "" for none
}

// A place is all that a tracker's commands depend on.
type place struct {
	machine     machine.Machine
	drops       int // a private folder goes with its link
	dir, access string
}

// Take returns a tracker for e, to be passed to [Pool.Put] or [Pool.Discard]. Like [NewTracker] it may return nil.
// A session gets the one that it had before, or else one that is as good as new.
func (p *Pool) Take(ctx context.Context, e *environment.Environment, session string) (*Tracker, error) {
	wanted := loan{place{e.Machine, e.Machine.Drops(), e.Dir, fmt.Sprint(e.Grant, e.Vars)}, session}
	if t := p.takeLast(func(t *Tracker) bool { return session != "" && t.loan == wanted }); t != nil {
		return t, nil
	}
	t := p.takeLast(func(t *Tracker) bool { return t.loan.place == wanted.place && t.loan.session == "" })
	if t == nil && e.Machine.IsLocal() {
		t = p.takeLast(func(t *Tracker) bool { return t.loan.place == wanted.place })
	}
	if t != nil {
		t.Renew()
		t.loan = wanted
		return t, nil
	}
	t, err := NewTracker(ctx, e)
	if t == nil || err != nil {
		return nil, err
	}
	t.loan = wanted
	p.closeWhere(isOrphan)
	return t, nil
}

// isOrphan reports whether a tracker's folder has been removed, as a copy is.
func isOrphan(t *Tracker) bool {
	if !t.loan.place.machine.IsLocal() || t.loan.session != "" {
		return false
	}
	_, err := os.Stat(t.loan.place.dir)
	return err != nil
}

func (p *Pool) takeLast(chosen func(*Tracker) bool) *Tracker {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range slices.Backward(p.idle) {
		if chosen(t) {
			p.idle = slices.Delete(p.idle, i, i+1)
			return t
		}
	}
	return nil
}

// Put takes back a tracker that has not failed.
func (p *Pool) Put(t *Tracker) {
	p.mu.Lock()
	p.idle = append(p.idle, t)
	p.mu.Unlock()
	if t.loan.session == "" {
		p.trim()
	}
}

// Discard closes a tracker, which may be nil.
func (p *Pool) Discard(t *Tracker) {
	if t != nil {
		_ = t.Close() // what it leaves goes with the run
	}
}

// Leave says that a session has ended.
func (p *Pool) Leave(session string) {
	p.mu.Lock()
	for _, t := range p.idle {
		if t.loan.session == session {
			t.loan.session = ""
		}
	}
	p.mu.Unlock()
	p.trim()
}

// trim closes the oldest trackers that have no session. It keeps none of another machine, which may soon be given back.
func (p *Pool) trim() {
	kept := 0
	p.closeWhere(func(t *Tracker) bool {
		if t.loan.session != "" {
			return false
		}
		kept++
		return kept > maxIdle || !t.loan.place.machine.IsLocal()
	})
}

// closeWhere asks about the newest trackers first.
func (p *Pool) closeWhere(chosen func(*Tracker) bool) {
	var closing []*Tracker
	p.mu.Lock()
	for i, t := range slices.Backward(p.idle) {
		if chosen(t) {
			closing = append(closing, t)
			p.idle = slices.Delete(p.idle, i, i+1)
		}
	}
	p.mu.Unlock()
	for _, t := range closing {
		p.Discard(t)
	}
}

// Close gives back the watches of the idle trackers. Their folders go with the run.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.idle {
		if t.files != nil {
			t.files.Close()
		}
	}
	p.idle = nil
}
