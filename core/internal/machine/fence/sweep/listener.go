package sweep

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/fsutil/watch"
	"hmz.local/core/internal/machine/fence"
)

// A listener spares a search the folders in which the kernel has seen nothing that matters to it: no folder and none
// of git's names made, removed or renamed. The kernel queues such an event before the call returns, whichever mount
// it went through, so a search after a process has ended misses nothing.
//
// A folder is trusted only while it and all above it have a watch, on one local disk. It loses that trust when it is
// renamed or replaced, when events are lost, and when a mount comes or goes. It is then checked by its stamp.
type listener struct {
	queue  *watch.Queue
	mounts fence.MountWatch
	root   unix.Stat_t

	mu      sync.Mutex      // guards the rest during a search
	folders map[int]*folder // by the ID of its watch
}

// mostListeners leaves the user's other programs their share of 128 inotify instances.
const mostListeners = 8

// listeners and watches count those of this process.
var listeners, watches atomic.Int64

// mostWatches is a quarter of what the user may have.
var mostWatches = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // without a limit to go by, nothing is watched
	return limit / 4
})

// newListener returns nil if the kernel does not tell of changes in root, or the process has enough listeners.
func newListener(root string) *listener {
	fd, err := unix.Open(root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	l := &listener{folders: map[int]*folder{}}
	if listeners.Load() >= mostListeners || !watch.HasEvents(fd) || unix.Fstat(fd, &l.root) != nil {
		return nil
	}
	if l.mounts, err = fence.WatchMounts(); err != nil {
		return nil
	}
	listeners.Add(1)
	l.queue = watch.NewQueue()
	return l
}

// add tries to give f a watch. It must be called before f is looked at.
func (l *listener) add(f *folder) {
	if watches.Load() >= mostWatches() {
		return
	}
	id, err := l.queue.Add(f.path)
	var stat unix.Stat_t
	if err != nil || unix.Lstat(f.path, &stat) != nil || stat.Dev != l.root.Dev {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.folders[id] == nil { // otherwise the same folder is at two paths, and its events can serve only one
		l.folders[id] = f
		f.watch = id
		watches.Add(1)
	}
}

// catchUp marks the folders that have had events, and takes the watch from those that may now be other folders.
func (l *listener) catchUp(root *folder) {
	parents, moved := map[*folder]bool{}, map[string]bool{}
	complete := l.queue.Drain(func(event watch.Event) {
		f := l.folders[event.ID]
		switch {
		case f == nil:
		case event.IsLast:
			l.forget(f)
		case event.IsFolder && event.Name != "":
			f.quiet = false
			parents[f] = true
			moved[f.path+"/"+event.Name] = true
		case event.Name == "" || markOf(event.Name) != "":
			f.quiet = false
		}
	})
	var stat unix.Stat_t
	isSame := unix.Lstat(root.path, &stat) == nil && stat.Dev == l.root.Dev && stat.Ino == root.stamp.Inode
	if l.mounts.Changed() || !complete || !isSame {
		l.forgetAll()
	}
	for parent := range parents {
		for _, child := range parent.children {
			if moved[child.path] {
				l.forget(child)
			}
		}
	}
}

// forget stops trusting f and all below it. Their watches stay with the kernel, which gives them out again.
func (l *listener) forget(f *folder) {
	if f.watch == 0 {
		return // nothing below it has one either
	}
	if l.folders[f.watch] == f {
		delete(l.folders, f.watch)
		watches.Add(-1)
	}
	f.watch = 0
	f.quiet = false
	for _, child := range f.children {
		l.forget(child)
	}
}

func (l *listener) forgetAll() {
	for _, f := range l.folders {
		l.forget(f)
	}
}

func (l *listener) close() {
	l.forgetAll()
	l.queue.Close()
	l.mounts.Close()
	listeners.Add(-1)
}
