package mirror

import (
	"path"

	"hmz.local/core/internal/fsutil/watch"
)

// A watcher names what has changed in a tree. Where it cannot, as on macOS, every scan is a full one.
type watcher struct {
	queue   *watch.Queue
	folders map[int]string
}

func newWatcher() *watcher { return &watcher{watch.NewQueue(), map[int]string{}} }

func (w *watcher) add(root, name string) {
	id, err := w.queue.Add(path.Join(root, name))
	if err == nil {
		w.folders[id] = name
	} else if name == "." || unlessUnreadable(err) != nil {
		w.queue.Close() // out of watches: give them all back to the user, and scan everything from now on
	}
}

// drain adds the names that have changed, and reports whether those are all.
func (w *watcher) drain(suspects map[string]bool) (complete bool) {
	return w.queue.Drain(func(event watch.Event) {
		switch parent, known := w.folders[event.ID]; {
		case event.IsLast:
			delete(w.folders, event.ID)
		case known && event.Name != "":
			name := path.Join(parent, event.Name)
			suspects[name] = suspects[name] || event.IsFolder
		}
	})
}
