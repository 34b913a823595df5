package mirror

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/fsutil/atomicfile"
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
	t.watcher.add(t.dir, name) // watch before listing, so that no change is missed in between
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
				_ = t.root.Remove(child) // an old temporary file, left by an end that was killed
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
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EINVAL) { // EINVAL means that it is no longer a link
		return stamp{}, nil
	}
	return now, err
}

type kind uint8

const (
	absent kind = iota // also used for a special file, such as a pipe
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

// An edit changes one name at the receiving end to be like New at the sending end, provided that it is
// still Old. It never turns a folder into something else, or the reverse.
type edit struct {
	Name     string
	Old, New stamp
	ModeOnly bool
}

func (e edit) needsContent() bool { return e.New.Kind == regular && !e.ModeOnly }

// apply makes an edit and returns the name's new stamp. If the edit needs content, apply calls content
// exactly once, even if it fails, so that the stream stays in step.
func (t *tree) apply(e edit, content func(io.Writer) error) (now stamp, err error) {
	if e.needsContent() {
		now, err = t.replace(e, content)
	} else {
		now, err = t.alter(e)
	}
	if err == nil {
		t.set(e.Name, now)
	}
	return now, err
}

func (t *tree) replace(e edit, content func(io.Writer) error) (stamp, error) {
	part, err := t.createPart(e.Name)
	if err != nil {
		_ = content(io.Discard)
		return stamp{}, err
	}
	defer part.Close()
	return t.install(e, part, content)
}

// suspect makes the next scan look at a name and its parents, even if the kernel reports no change to them.
func (t *tree) suspect(name string) {
	for ; isMirrored(name); name = path.Dir(name) {
		if !t.suspects[name] {
			t.suspects[name] = false
		}
	}
}

// reach checks that a name is mirrored, and that its parent is a folder.
func (t *tree) reach(name string) error {
	if !isMirrored(name) {
		return fmt.Errorf("%q is not a name in the mirror", name)
	}
	if !t.isFolder(path.Dir(name)) {
		return errMoved(name)
	}
	return nil
}

// expect checks that the edit's name is still as the edit expects.
func (t *tree) expect(e edit) error {
	if err := t.reach(e.Name); err != nil {
		return err
	}
	now, err := t.stamp(e.Name)
	if err == nil && now != e.Old {
		return errMoved(e.Name)
	}
	return err
}

func partBeside(name string) string { return path.Join(path.Dir(name), partPrefix+rand.Text()[:12]) }

func partName(name string, part *os.File) string {
	return path.Join(path.Dir(name), path.Base(part.Name()))
}

func (t *tree) createPart(name string) (*os.File, error) {
	if err := t.reach(name); err != nil {
		return nil, err
	}
	return t.root.OpenFile(partBeside(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// install fills a part, which is a temporary file beside the edit's name, and renames it into place.
// If that fails, it removes the part.
func (t *tree) install(e edit, part *os.File, content func(io.Writer) error) (now stamp, err error) {
	name := partName(e.Name, part)
	defer func() {
		if err != nil {
			_ = t.root.Remove(name)
		}
	}()
	if err = content(part); err != nil {
		return now, err
	}
	if t.isTarget {
		t.inherit(part, e.Name)
	}
	if err = part.Chmod(e.New.Mode.Perm()); err != nil {
		return now, err
	}
	if err = t.root.Chtimes(name, time.Time{}, time.Unix(0, e.New.Mtime)); err != nil {
		return now, err
	}
	if now, err = stampOpen(part); err != nil {
		return now, err
	}
	if err = t.expect(e); err != nil {
		return now, err
	}
	if err = t.root.Rename(name, e.Name); err != nil {
		return now, err
	}
	// Only the ctime is taken, so that a write since the rename still shows.
	after, err := stampOpen(part)
	now.Ctime = after.Ctime
	return now, err
}

// inherit gives a part the owner and the extended attributes of the file that it replaces, if there is one.
func (t *tree) inherit(part *os.File, name string) {
	info, err := t.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	old, err := t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		atomicfile.Inherit(part, old)
		old.Close()
	}
}

// alter makes an edit that needs no content.
func (t *tree) alter(e edit) (stamp, error) {
	if err := t.expect(e); err != nil {
		return stamp{}, err
	}
	switch e.New.Kind {
	case absent:
		return stamp{}, t.root.Remove(e.Name)
	case symlink:
		part := partBeside(e.Name)
		if err := t.root.Symlink(e.New.Link, part); err != nil {
			return stamp{}, err
		}
		defer func() { _ = t.root.Remove(part) }()
		return stamp{Kind: symlink, Link: e.New.Link}, t.root.Rename(part, e.Name)
	case folder:
		if e.Old.Kind == absent {
			if err := t.root.Mkdir(e.Name, 0o700); err != nil {
				return stamp{}, err
			}
			e.Old = stamp{Kind: folder}
		}
	}
	info, err := t.root.Lstat(e.Name)
	if err != nil {
		return stamp{}, err
	}
	now := e.Old
	now.Mode = e.New.Mode.Perm()
	if err := t.root.Chmod(e.Name, now.Mode|info.Mode()&(fs.ModeSetgid|fs.ModeSticky)); err != nil {
		return stamp{}, err
	}
	after, err := t.stamp(e.Name)
	now.Ctime = after.Ctime
	return now, err
}

// open opens a regular file. Unlike the other methods, any goroutine may call it.
func (t *tree) open(name string) (file *os.File, size int64, err error) {
	if !isMirrored(name) {
		return nil, 0, fmt.Errorf("%q is not a name in the mirror", name)
	}
	if info, err := t.root.Lstat(name); err != nil {
		return nil, 0, err
	} else if !info.Mode().IsRegular() {
		return nil, 0, errMoved(name)
	}
	if file, err = t.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil { // do not block if it has become a pipe since
		return nil, 0, err
	}
	now, err := stampOpen(file)
	if err != nil || now.Kind != regular {
		file.Close()
		return nil, 0, errMoved(name)
	}
	return file, now.Size, nil
}
