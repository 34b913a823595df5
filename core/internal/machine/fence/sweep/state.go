package sweep

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// What is kept of one guarded path. A file beyond that can be set aside, but not put back.
const (
	maxFile  = 4 << 20
	maxGuard = 16 << 20
)

// A state is all that is at a guarded path, by name. The path itself is ".". It is
// empty if nothing is there, and never changes.
type state map[string]entry

type entry struct {
	Mode     fs.FileMode
	UID, GID int
	Content  []byte // of a file, or where a link leads
	Partial  bool   // it is too large, or could not be read
	Stamp    stamp
}

// A stamp changes whenever its file or folder does. No process can set a ctime.
type stamp struct {
	Inode       uint64
	Size, Ctime int64
	// Fresh says that it was taken so soon after a change that the next might have the same ctime.
	Fresh bool
}

func stampOf(stat *unix.Stat_t) stamp {
	tick := 20 * time.Millisecond
	if stat.Ctim.Nsec == 0 { // a file system that counts whole seconds
		tick = 2 * time.Second
	}
	ctime := stat.Ctim.Nano()
	return stamp{Inode: stat.Ino, Size: stat.Size, Ctime: ctime, Fresh: time.Since(time.Unix(0, ctime)) < tick}
}

func (s stamp) equals(other stamp) bool {
	return s.Inode == other.Inode && s.Size == other.Size && s.Ctime == other.Ctime
}

// vouchesFor reports whether nothing can have changed between two stamps.
func (s stamp) vouchesFor(later stamp) bool { return !s.Fresh && s.equals(later) }

func (e entry) isLink() bool { return e.Mode&fs.ModeSymlink != 0 }

func (e entry) equals(other entry) bool {
	switch {
	case e.Mode.IsDir():
		return other.Mode.IsDir() && e.Partial == other.Partial
	case e.Partial || other.Partial:
		return e.Stamp.equals(other.Stamp)
	}
	return e.Mode == other.Mode && bytes.Equal(e.Content, other.Content)
}

// A reader makes the state of one guarded path.
type reader struct {
	guard   Guard
	skipped map[string]bool
	earlier state // spares it the files that have not changed
	state   state
	size    int
}

func readState(guard Guard, skipped map[string]bool, earlier state) state {
	r := reader{guard: guard, skipped: skipped, earlier: earlier}
	r.read(".", guard.Path)
	return r.state
}

func (r *reader) read(name, path string) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return
	}
	e := entry{Mode: fs.FileMode(stat.Mode & 0o777), UID: int(stat.Uid), GID: int(stat.Gid), Stamp: stampOf(&stat)}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		e.Mode |= fs.ModeDir
		e.Partial = r.guard.Kind != GitPointer && r.guard.Kind != Link && !r.readFolder(name, path)
		if len(r.guard.Restored) > 0 && e.Mode&0o200 == 0 {
			e.Partial = true // a CLI that fails to write one file here may not restore the others
		}
	case unix.S_IFLNK:
		to, _ := os.Readlink(path)
		e.Mode, e.Content = fs.ModeSymlink, []byte(to)
	case unix.S_IFREG:
		e.Content, e.Partial = r.readFile(name, path, e.Stamp)
	default:
		e.Mode, e.Partial = fs.ModeIrregular, true
	}
	if r.state == nil {
		r.state = state{}
	}
	r.state[name] = e
	r.size += len(e.Content)
}

func (r *reader) readFolder(name, path string) (whole bool) {
	children, err := os.ReadDir(path)
	if err != nil || unix.Access(path, unix.X_OK) != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	for _, child := range children {
		isSample := r.guard.Kind == GitHooks && name == "." && strings.HasSuffix(child.Name(), ".sample")
		if below := path + "/" + child.Name(); !isSample && !r.skipped[below] {
			r.read(filepath.Join(name, child.Name()), below)
		}
	}
	return true
}

func (r *reader) readFile(name, path string, now stamp) (content []byte, partial bool) {
	before, known := r.earlier[name]
	if known && before.Stamp.vouchesFor(now) {
		return before.Content, before.Partial
	}
	if now.Size > maxFile || !known && r.size+int(now.Size) > maxGuard {
		return nil, true
	}
	// A pipe that has just taken its place must not hold hmz up.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, true
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, true
	}
	content, err = io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil || len(content) > maxFile {
		return nil, true
	}
	return content, false
}

// A way is what lies between a guard's tree and its path.
type way struct {
	stop    string // the first part that is no folder, or "" if all are
	missing bool
	isLink  bool
	locked  bool // stop is a folder that may not be entered
}

// ways remembers the way to each folder. Most guards lie in one that is not there.
type ways map[string]way

func (known ways) to(dir, tree string) way {
	found, seen := known[dir]
	if seen {
		return found
	}
	if len(dir) > len(tree) {
		found = known.to(filepath.Dir(dir), tree)
	}
	if found.stop == "" {
		found = step(dir)
	}
	known[dir] = found
	return found
}

func step(dir string) way {
	var stat unix.Stat_t
	switch {
	case unix.Lstat(dir, &stat) != nil:
		return way{stop: dir, missing: true}
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return way{stop: dir, isLink: stat.Mode&unix.S_IFMT == unix.S_IFLNK}
	case stat.Mode&0o100 == 0:
		return way{stop: dir, locked: true}
	}
	return way{}
}
