package sweep

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"hmz.local/core/internal/machine/fence/safefile"
)

// A Sweeper sweeps after the processes of one run on this machine. It is safe for
// concurrent use, and its zero value is ready.
type Sweeper struct {
	// AfterKill is run after the sweep that follows a kill. It must be set before the first process starts.
	AfterKill Sequel

	searchers sync.Map       // by root
	closing   sync.WaitGroup // of searchers; the kernel takes some milliseconds to end their watches
	clock     atomic.Int64   // orders the calls of sweepIn and the sweeps that they make

	queue   sync.Mutex // see [Watch.lock]
	mu      sync.Mutex // guards the rest and every watch, so that no two sweeps act on one file
	watches []*Watch   // the oldest first
	records *records   // nil until it is opened
}

// A Watch guards files for one process, from before it starts until it has ended.
type Watch struct {
	sweeper  *Sweeper
	scope    Scope
	folders  []string // the scope's
	tell     func(Undone)
	baseline *baseline
	record   string
	// stillIdle reports whether a resting process has still done nothing. It is nil while the process is busy.
	stillIdle func() bool

	sharing sync.Mutex // guards sweptAt, and is held during that sweep
	sweptAt int64      // when the last sweep for a call of sweepIn began, by the sweeper's clock
}

// Watch takes a baseline of the files in scope, before a process starts. tell is called with each
// thing that is undone for that process. [Sweeper.Open] must be called first.
func (s *Sweeper) Watch(scope Scope, tell func(Undone)) (*Watch, error) {
	w := &Watch{sweeper: s, scope: scope, folders: scope.folders(), tell: tell}
	found := s.find(&scope)
	defer w.lock()()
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

// Open prepares the sweep after a kill, and tells of what such sweeps did for earlier runs. It returns a lock that
// each supervisor must keep open. That sweep begins once all of them have closed it, when no process can write any
// more. held, unless nil, stays open until that sweep is done.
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

func (s *Sweeper) find(scope *Scope) (all searchResult) {
	for _, root := range scope.Roots {
		stored, _ := s.searchers.LoadOrStore(root, &searcher{root: folder{path: root}})
		found := stored.(*searcher).find(scope.Skipped)
		all.gitDirs = append(all.gitDirs, found.gitDirs...)
		all.tops = append(all.tops, found.tops...)
	}
	return all
}

// SweepIn sweeps for every running process that guards files in or above dir. It is called before an
// unfenced command runs there.
func (s *Sweeper) SweepIn(dir string) { s.sweepIn(dir, false) }

// SweepLastingIn is [Sweeper.SweepIn] for the lasting processes alone. It is called before an agent or a command starts there.
func (s *Sweeper) SweepLastingIn(dir string) { s.sweepIn(dir, true) }

func (s *Sweeper) sweepIn(dir string, onlyLasting bool) {
	asked := s.clock.Add(1)
	s.mu.Lock()
	watches := slices.Clone(s.watches)
	s.mu.Unlock()
	for _, w := range watches {
		if dir != "/" && (w.scope.Lasting || !onlyLasting) && overlap([]string{dir}, w.folders) {
			w.sweepAfter(asked)
		}
	}
}

// sweepAfter returns once a sweep that began after that time is done. Processes that start together thus share their
// sweeps, where each would otherwise sweep for all the others. A sweep that began earlier may have missed a change, and does not count.
func (w *Watch) sweepAfter(asked int64) {
	w.sharing.Lock()
	defer w.sharing.Unlock()
	if w.sweptAt < asked {
		w.sweptAt = w.sweeper.clock.Add(1)
		w.Sweep()
	}
}

// Postpone stores a notice that could not be delivered, so that the next hmz on this machine shows it.
func (s *Sweeper) Postpone(undone Undone) {
	if dir, err := recordsFolder(); err == nil {
		_ = leave(dir, []Undone{undone}) // if this fails, the set-aside folder still shows what happened
	}
}

// Close stops the standby process and the searches. It must be called only when every watched process has ended.
func (s *Sweeper) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records != nil {
		s.records.close()
	}
	s.dropSearchers(func(string) bool { return true })
	s.closing.Wait()
}

func (s *Sweeper) dropSearchers(chosen func(root string) bool) {
	s.searchers.Range(func(root, stored any) bool {
		if chosen(root.(string)) {
			s.searchers.Delete(root)
			s.closing.Go(stored.(*searcher).close)
		}
		return true
	})
}

// begin takes a new baseline. The sweeper's mutex is held.
func (w *Watch) begin(found searchResult) error {
	s := w.sweeper
	others := w.peers()
	next := newBaseline(w.scope, found, others)
	record, err := s.records.add(next)
	if err != nil {
		return err
	}
	s.records.remove(w.record)
	w.baseline = next
	w.record = record
	if slices.ContainsFunc(others, (*peer).isBusy) {
		w.sweep(found) // this process must not run what the other processes have planted
	}
	return nil
}

// peers lists the busy ones first. One of those usually has every answer, and then no resting one is asked whether it still rests.
func (w *Watch) peers() []*peer {
	var busy, resting []*peer
	for _, b := range w.sweeper.records.ofOtherRuns(w.folders) {
		busy = append(busy, &peer{baseline: b})
	}
	for _, other := range w.sweeper.watches {
		switch {
		case other == w || !slices.Equal(w.folders, other.folders) && !overlap(w.folders, other.folders):
		case other.stillIdle == nil:
			busy = append(busy, &peer{baseline: other.baseline})
		default:
			resting = append(resting, &peer{baseline: other.baseline, resting: other})
		}
	}
	return append(busy, resting...)
}

func (w *Watch) isIdle() bool {
	if w.stillIdle != nil && !w.stillIdle() {
		w.stillIdle = nil
		w.record = markIdle(w.record, false)
	}
	return w.stillIdle != nil
}

func (w *Watch) sweep(found searchResult) {
	for _, undone := range w.baseline.sweep(found) {
		w.tell(undone)
	}
}

// lock takes the sweeper's mutex. Agents and commands, of which there may be a thousand, line up for it one at a time.
// hmz's own git searches no root and has a time limit, so it waits behind at most one of them.
func (w *Watch) lock() (unlock func()) {
	s := w.sweeper
	if len(w.scope.Roots) > 0 {
		s.queue.Lock()
		defer s.queue.Unlock()
	}
	s.mu.Lock()
	return s.mu.Unlock
}

// locked searches the watch's roots, and then calls do with the mutex held, unless the watch has ended.
func (w *Watch) locked(do func(searchResult)) {
	found := w.sweeper.find(&w.scope)
	defer w.lock()()
	if w.record != "" {
		do(found)
	}
}

// Sweep undoes what has changed, unless the process has been idle.
func (w *Watch) Sweep() {
	w.locked(func(found searchResult) {
		if !w.isIdle() {
			w.sweep(found)
		}
	})
}

// Rest sweeps, and then treats later changes as the user's, for as long as stillIdle reports that the
// process has done nothing.
func (w *Watch) Rest(stillIdle func() bool) {
	w.locked(func(found searchResult) {
		w.sweep(found)
		w.stillIdle = stillIdle
		w.record = markIdle(w.record, true)
	})
}

// Wake ends a rest, before the process is given more to do.
func (w *Watch) Wake() {
	w.locked(func(found searchResult) {
		if !w.isIdle() || w.begin(found) != nil {
			w.sweep(found)
		}
		w.stillIdle = nil
		w.record = markIdle(w.record, false)
	})
}

// End sweeps for the last time, when the process and all that it started are gone.
func (w *Watch) End() {
	w.locked(func(found searchResult) {
		s := w.sweeper
		w.sweep(found)
		s.records.remove(w.record)
		w.record = ""
		s.watches = slices.DeleteFunc(s.watches, func(other *Watch) bool { return other == w })
		s.dropSearchers(func(root string) bool { return !safefile.Exists(root) }) // such as a clone that has been deleted
	})
}
