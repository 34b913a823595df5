package run

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// A callScope is a call of a flow, or the run itself: what is spent in it, and its record.
type callScope struct {
	id     string // of its Enter step; "" for the run
	parent *callScope
	depth  int
	enter  *effect.Enter
	meter  *budget.Meter
	tally  tally

	saving sync.Mutex // keeps readings in order
	once   sync.Once
	record *epic.Call // nil until this run does something in the call
}

// spending is what the journal keeps of a scope.
type spending struct {
	Meter    budget.Spent `json:"meter"`
	Usage    event.Usage  `json:"usage"`
	Unpriced bool         `json:"unpriced,omitempty"`
}

func (s *callScope) key() string { return "spent:" + s.id }

// openScope goes on from what an earlier run spent in the same place.
func (w *world) openScope(id string, parent *callScope, enter *effect.Enter) *callScope {
	s := &callScope{id: id, parent: parent, enter: enter, meter: w.meter}
	if parent != nil {
		s.depth, s.meter = parent.depth+1, budget.NewMeter(parent.meter, "call", enter.Budget)
	}
	var earlier spending
	w.journal.Kept(s.key(), &earlier)
	s.tally.usage, s.tally.unpriced = earlier.Usage, earlier.Unpriced
	s.meter.CarryOver(earlier.Meter, func() { w.saveSpending(s) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scopes[id] = s
	return s
}

func (w *world) scope(id string) *callScope {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.scopes[id]
}

func (w *world) closeScope(s *callScope) {
	s.meter.Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.scopes, s.id)
}

// openScopes returns the innermost first.
func (w *world) openScopes() []*callScope {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.SortedFunc(maps.Values(w.scopes), func(a, b *callScope) int { return cmp.Compare(b.depth, a.depth) })
}

// limits returns the budgets of the calls around a step.
func (s *callScope) limits() (all []budget.Limits) {
	for ; s.parent != nil; s = s.parent {
		all = append(all, s.enter.Budget)
	}
	return all
}

// saveSpending ignores a failure to write, which the step's own record will meet too.
func (w *world) saveSpending(s *callScope) {
	s.saving.Lock()
	defer s.saving.Unlock()
	usage, unpriced := s.tally.readAll()
	_ = w.journal.Keep(s.id, s.key(), spending{s.meter.Spent(), usage, unpriced})
	w.stream.server.Wake()
}

// keepTime saves the clocks now and then, so that a kill in a long turn gives
// back no more than a hundredth of a time budget.
func (w *world) keepTime(limits budget.Limits) (stop func()) {
	every := 30 * time.Second
	if limits.Duration != nil {
		every = max(100*time.Millisecond, min(every, *limits.Duration/100))
	}
	ticker, done := time.NewTicker(every), make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for last := false; !last; {
			select {
			case <-ticker.C:
			case <-done:
				last = true
			}
			for _, s := range w.openScopes() {
				w.saveSpending(s)
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
		ticker.Stop()
	}
}

// recordOf begins the record of a call at its first use, so that a resumed run
// has none of the calls that it only replayed.
func (w *world) recordOf(s *callScope) *epic.Call {
	if s.parent == nil {
		return nil
	}
	s.once.Do(func() {
		var err error
		if s.record, err = w.stream.called(w.recordOf(s.parent), s.enter.Flow, s.enter.Task); err != nil {
			w.stream.abort(err)
		}
		w.stream.beginStep(epic.Step{ID: s.id, Op: s.enter.Op(), About: s.enter.Flow})
	})
	return s.record
}

func (w *world) leave(ctx context.Context, s *callScope, e *effect.Leave) error {
	w.closeSessions(func(open openSession) bool { return open.call == s.id })
	if e.How == event.HowDone {
		w.tidy(ctx, w.envs.release(s.id))
	}
	w.closeScope(s)
	return w.stream.returned(w.recordOf(s), e.How, e.Reason)
}

// abandonCalls ends the records of the calls that the run's end has cut short.
func (w *world) abandonCalls(how event.How, reason string) {
	for _, s := range w.openScopes() {
		if s.record != nil {
			_ = w.stream.returned(s.record, how, reason) // the run's own ending says if the disk is full
		}
	}
}

// markBudget makes a spent budget end the run or the call that it belongs to.
// It returns nil for any other error.
func (s *callScope) markBudget(err error) error {
	for ; s != nil; s = s.parent {
		switch {
		case !s.meter.Raised(err):
		case s.parent == nil:
			return effect.Fatal(err)
		default:
			return effect.EndCall(s.id, err)
		}
	}
	return nil
}
