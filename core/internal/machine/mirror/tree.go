package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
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

// changes returns what has changed since the last call, other than through apply.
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
	t.suspects = map[string]bool{}
	t.delta = map[string]stamp{}
	t.newest = 0
	return delta, nil
}

func (t *tree) look(name string) error {
	if name == "." {
		return t.list(name)
	}
	if !isMirrored(name) || name == t.ignored || !t.isFolder(path.Dir(name)) {
		return nil
	}
	now, err := t.stamp(name)
	if err != nil {
		return unlessUnreadable(err)
	}
	return t.see(name, now, t.suspects[name])
}

func (t *tree) isFolder(name string) bool { return name == "." || t.entries[name].Kind == folder }

// see records a name's new stamp. It also lists a folder that is new, or any folder if deep is set.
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
		t.delta[name] = now
		t.newest = max(t.newest, now.Ctime)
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
	t.entries[name] = now
	t.children[parent][name] = true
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

type kind uint8

const (
	absent kind = iota // or a special file
	regular
	folder
	symlink
)

// A stamp changes whenever its entry does. It means something only on its own machine.
type stamp struct {
	Kind               kind
	Mode               fs.FileMode
	Size, Mtime, Ctime int64
	Inode              uint64
	Link               string
}

func stampOf(name string, stat *unix.Stat_t) stamp {
	mode := fs.FileMode(stat.Mode).Perm()
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return stamp{Kind: regular, Mode: mode, Size: stat.Size, Mtime: stat.Mtim.Nano(), Ctime: stat.Ctim.Nano(), Inode: stat.Ino}
	case unix.S_IFDIR:
		if isGit(name) {
			return stamp{Kind: folder, Mode: 0o555}
		}
		return stamp{Kind: folder, Mode: mode | 0o700} // the owner needs these rights to fill the folder's copy
	case unix.S_IFLNK:
		return stamp{Kind: symlink}
	}
	return stamp{}
}

func stampOpen(file *os.File) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return stampOf("", &stat), err
}

// sameContent reports whether s and other are one file, not written in between.
func (s stamp) sameContent(other stamp) bool {
	return s.Kind == regular && other.Kind == regular && s.Inode == other.Inode && s.Size == other.Size && s.Mtime == other.Mtime
}

const partPrefix = ".hmz-part-"

func isGit(name string) bool  { return strings.EqualFold(path.Base(name), ".git") }
func isPart(name string) bool { return strings.HasPrefix(path.Base(name), partPrefix) }

// isMirrored reports whether a name is one that the ends may exchange. It refuses anything inside .git, temporary
// files, and names that lead outside. Unlike fs.ValidPath, it allows names that are not UTF-8.
func isMirrored(name string) bool {
	inGit := false
	for part := range strings.SplitSeq(name, "/") {
		if inGit || part == "" || part == "." || part == ".." || isPart(part) || strings.Contains(part, "\x00") {
			return false
		}
		inGit = isGit(part)
	}
	return true
}
