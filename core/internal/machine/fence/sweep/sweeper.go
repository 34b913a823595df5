package sweep

import (
	"os"
	"slices"
	"sync"
)

// A Sweeper sweeps after the processes of one run on this machine. It is safe for
// concurrent use, and its zero value is ready.
type Sweeper struct {
	// AfterKill follows the sweep after a kill. It is set before the first process starts.
	AfterKill Sequel

	searchers sync.Map // by root

	mu      sync.Mutex // guards the rest, and every watch; no two sweeps then find one file
	watches []*Watch   // the oldest first
	records *records   // nil until it is opened
}

// A Watch is kept over one process, from before it starts until it has ended.
type Watch struct {
	sweeper  *Sweeper
	scope    Scope
	tell     func(Undone)
	baseline *baseline
	record   string
	// stillIdle is nil while the process is at work.
	stillIdle func() bool
}

// Watch notes how the files of scope are, before a process starts. tell hears of all that
// is undone for it. [Sweeper.Open] comes first.
func (s *Sweeper) Watch(scope Scope, tell func(Undone)) (*Watch, error) {
	w := &Watch{sweeper: s, scope: scope, tell: tell}
	found := s.find(&scope)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := w.begin(found); err != nil {
		return nil, err
	}
	for _, other := range s.watches {
		for _, path := range scope.Granted {
			if !slices.Contains(other.baseline.Spared, path) {
				other.baseline.Spared = append(other.baseline.Spared, path)
			}
		}
	}
	s.watches = append(s.watches, w)
	return w, nil
}

// Open readies the sweep after a kill, and tells of earlier ones. It returns a file for each
// supervisor to keep open: that sweep begins once all have closed it, when nothing can write
// any more. held, unless nil, stays open until it is done.
func (s *Sweeper) Open(held *os.File, tell func(Undone)) (lock *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil {
		for _, undone := range Recover() {
			tell(undone)
		}
		s.records, err = openRecords(held, s.AfterKill)
		if err != nil {
			return nil, err
		}
	}
	return s.records.lock, nil
}

func (s *Sweeper) find(scope *Scope) (all finding) {
	for _, root := range scope.Roots {
		stored, _ := s.searchers.LoadOrStore(root, &searcher{root: folder{path: root}})
		found := stored.(*searcher).find(scope.Skipped)
		all.gitDirs = append(all.gitDirs, found.gitDirs...)
		all.tops = append(all.tops, found.tops...)
	}
	return all
}

// SweepIn sweeps for every process at work in or under dir, before something runs there with no fence.
func (s *Sweeper) SweepIn(dir string) {
	s.mu.Lock()
	watches := slices.Clone(s.watches)
	s.mu.Unlock()
	for _, w := range watches {
		if dir != "/" && overlap([]string{dir}, w.scope.places()) {
			w.Sweep()
		}
	}
}

// Postpone keeps what could not be told for the next hmz on this machine.
func (s *Sweeper) Postpone(undone Undone) {
	if dir, err := recordsFolder(); err == nil {
		_ = leave(dir, []Undone{undone}) // the folder that was set aside still shows it
	}
}

// Close is called when every process has ended.
func (s *Sweeper) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records != nil {
		s.records.close()
	}
}

// begin takes a new baseline. The sweeper's mutex is held.
func (w *Watch) begin(found finding) error {
	s, places := w.sweeper, w.scope.places()
	others := s.records.ofOtherRuns(places)
	for _, other := range s.watches {
		if other != w && overlap(places, other.scope.places()) && !other.isIdle() {
			others = append(others, other.baseline)
		}
	}
	next := newBaseline(w.scope, found, others)
	record, err := s.records.add(next)
	if err != nil {
		return err
	}
	s.records.remove(w.record)
	w.baseline, w.record = next, record
	if len(others) > 0 {
		w.sweep(found) // this process must not run what those have planted
	}
	return nil
}

func (w *Watch) isIdle() bool {
	if w.stillIdle != nil && !w.stillIdle() {
		w.stillIdle = nil
		w.record = markIdle(w.record, false)
	}
	return w.stillIdle != nil
}

func (w *Watch) sweep(found finding) {
	for _, undone := range w.baseline.sweep(found) {
		w.tell(undone)
	}
}

// locked searches the watch's roots, and then calls do with the mutex held, unless the watch has ended.
func (w *Watch) locked(do func(finding)) {
	found := w.sweeper.find(&w.scope)
	w.sweeper.mu.Lock()
	defer w.sweeper.mu.Unlock()
	if w.record != "" {
		do(found)
	}
}

// Sweep undoes what has changed, unless the process has been idle.
func (w *Watch) Sweep() {
	w.locked(func(found finding) {
		if !w.isIdle() {
			w.sweep(found)
		}
	})
}

// Rest sweeps, and takes what changes from then on for the user's, for as long as
// stillIdle reports that the process has done nothing.
func (w *Watch) Rest(stillIdle func() bool) {
	w.locked(func(found finding) {
		w.sweep(found)
		w.stillIdle = stillIdle
		w.record = markIdle(w.record, true)
	})
}

// Wake ends a rest, before the process is given more to do.
func (w *Watch) Wake() {
	w.locked(func(found finding) {
		if !w.isIdle() || w.begin(found) != nil {
			w.sweep(found)
		}
		w.stillIdle = nil
		w.record = markIdle(w.record, false)
	})
}

// End sweeps for the last time, when the process and all that it started are gone.
func (w *Watch) End() {
	w.locked(func(found finding) {
		s := w.sweeper
		w.sweep(found)
		s.records.remove(w.record)
		w.record = ""
		s.watches = slices.DeleteFunc(s.watches, func(other *Watch) bool { return other == w })
		s.searchers.Range(func(root, _ any) bool {
			if !exists(root.(string)) { // a copy that has been removed
				s.searchers.Delete(root)
			}
			return true
		})
	})
}
