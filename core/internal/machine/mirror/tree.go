package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxEntries = 500_000
	// tick is the longest that the kernel's clock for files stands still.
	tick = 10 * time.Millisecond
)

type change struct {
	Name  string
	Stamp stamp
}

// A tree is one end's folder, and what was last seen of it.
type tree struct {
	root     *os.Root
	dir      string
	ignored  string // the mirror itself, if it lies in the workdir
	isTarget bool   // its files are the user's own, and not the mirror's
	limit    int
	watcher  *watcher
	entries  map[string]stamp
	children map[string]map[string]bool
	suspects map[string]bool  // names to look at; true if all below them too
	delta    map[string]stamp // seen and not yet reported
	newest   int64            // the latest ctime in delta
}

func openTree(dir string) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &tree{
		root: root, dir: dir, limit: maxEntries, watcher: newWatcher(), entries: map[string]stamp{},
		children: map[string]map[string]bool{}, suspects: map[string]bool{".": true}, delta: map[string]stamp{},
	}, nil
}

// changes returns what differs from the last call, other than by apply.
func (t *tree) changes(full bool) (map[string]stamp, error) {
	// A folder that was removed must not count as the deletion of all its files.
	opened, _ := t.root.Stat(".")
	if named, err := os.Stat(t.dir); err != nil || !os.SameFile(opened, named) {
		return nil, fmt.Errorf("%s has been removed or replaced", t.dir)
	}
	if complete := t.watcher.drain(t.suspects); full || !complete || t.suspects["."] {
		t.suspects = map[string]bool{".": true}
	}
	for _, name := range slices.Sorted(maps.Keys(t.suspects)) { // parents first
		if err := t.look(name); err != nil {
			return nil, err
		}
	}
	// Once the clock has moved on, a further write is sure to change the stamp.
	time.Sleep(min(tick, time.Until(time.Unix(0, t.newest).Add(tick))))
	delta := t.delta
	t.suspects, t.delta, t.newest = map[string]bool{}, map[string]stamp{}, 0
	return delta, nil
}

func (t *tree) look(name string) error {
	if name == "." {
		return t.list(name)
	}
	if !crosses(name) || name == t.ignored || !t.isFolder(path.Dir(name)) {
		return nil
	}
	now, err := t.stamp(name)
	if err != nil {
		return unlessUnreadable(err)
	}
	return t.see(name, now, t.suspects[name])
}

func (t *tree) isFolder(name string) bool { return name == "." || t.entries[name].Kind == folder }

func (t *tree) see(name string, now stamp, deep bool) error {
	if before := t.entries[name]; now != before {
		for child := range t.children[name] {
			if now.Kind != folder {
				_ = t.see(child, stamp{}, false) // a removal cannot fail
			}
		}
		if before.Kind == absent && len(t.entries) >= t.limit {
			return &fault{tooMany, fmt.Sprintf("%s has over %d entries, too many to mirror; choose a smaller workdir, or run the CLI on the target", t.dir, t.limit)}
		}
		t.set(name, now)
		t.delta[name], t.newest = now, max(t.newest, now.Ctime)
		deep = deep || before.Kind != folder
	}
	if deep && now.Kind == folder && !isGit(name) {
		return t.list(name)
	}
	return nil
}

func (t *tree) set(name string, now stamp) {
	parent := path.Dir(name)
	if now.Kind == absent {
		delete(t.entries, name)
		delete(t.children, name)
		delete(t.children[parent], name)
		return
	}
	if t.children[parent] == nil {
		t.children[parent] = map[string]bool{}
	}
	t.entries[name], t.children[parent][name] = now, true
}

// list looks at everything below a folder.
func (t *tree) list(name string) error {
	t.watcher.add(t.dir, name) // first, so that no change falls in between
	found, err := t.read(name)
	if err != nil && name != "." {
		return unlessUnreadable(err)
	} else if err != nil {
		return err
	}
	for child := range t.children[name] {
		if _, ok := found[child]; !ok {
			_ = t.see(child, stamp{}, false)
		}
	}
	for child, now := range found {
		if err := t.see(child, now, true); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) read(name string) (map[string]stamp, error) {
	dir, err := t.root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	bases, err := dir.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	found := make(map[string]stamp, len(bases))
	for _, base := range bases {
		child := path.Join(name, base)
		now, err := t.stampIn(dir, child)
		switch {
		case err != nil:
			return nil, err
		case isPart(base):
			if now.Kind == regular && time.Since(time.Unix(0, now.Ctime)) > time.Hour {
				_ = t.root.Remove(child) // an end was killed as it wrote this
			}
		case child != t.ignored:
			found[child] = now
		}
	}
	return found, nil
}

func (t *tree) stamp(name string) (stamp, error) {
	dir, err := t.root.OpenFile(path.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return stamp{}, err
	}
	defer dir.Close()
	return t.stampIn(dir, name)
}

func (t *tree) stampIn(dir *os.File, name string) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(int(dir.Fd()), path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW)
	now := stampOf(name, &stat)
	if now.Kind == symlink {
		now.Link, err = t.root.Readlink(name)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EINVAL) { // the latter: no longer a link
		return stamp{}, nil
	}
	return now, err
}
