package watch

import (
	"fmt"
	"sync"
)

// An Event of a [Queue] tells of a change in a folder.
type Event struct {
	ID       int    // of the folder, from [Queue.Add]
	Name     string // of the entry that has changed; "" for the folder itself
	IsFolder bool
	IsLast   bool // the watch has ended
}

// The user's other programs need inotify too. Linux gives a user 128 instances, and one watch for about 100 kB of memory.
const (
	maxListeners = 4
	maxWatches   = 20_000 // for each listener
)

// listeners has an element for each listener of this process.
var listeners = make(chan struct{}, maxListeners)

// A listener marks the folders of a [Tree] in which the kernel has seen a change.
type listener struct {
	queue *Queue

	mu      sync.Mutex // guards the rest during a scan
	folders map[int]*folder
	failed  bool // some folder has no watch
}

// newListener returns nil if the process has enough of them.
func newListener() *listener {
	select {
	case listeners <- struct{}{}:
		return &listener{queue: NewQueue(), folders: map[int]*folder{}}
	default:
		return nil
	}
}

// add watches a folder through its descriptor, so that no link on its path is followed.
func (l *listener) add(fd int, f *folder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed || len(l.folders) >= maxWatches || !HasEvents(fd) {
		l.failed = true
		return
	}
	id, err := l.queue.Add(fmt.Sprintf("/proc/self/fd/%d/.", fd))
	l.failed = err != nil
	l.folders[id] = f
	f.watch = id
}

// remove ends the watch of a folder that is no longer of interest.
func (l *listener) remove(f *folder) {
	if l.folders[f.watch] == f {
		l.queue.Remove(f.watch)
	}
}

// stir marks the folders that have had events, and reports whether those are all that have changed.
func (l *listener) stir() (complete bool) {
	complete = l.queue.Drain(func(event Event) {
		if f, known := l.folders[event.ID]; known {
			f.stir()
		}
		if event.IsLast {
			delete(l.folders, event.ID)
		}
	})
	return complete && !l.failed
}

func (l *listener) close() {
	l.queue.Close()
	<-listeners
}
