// Package facts looks at the disk, and remembers each question with its answer. Whatever was worked out from those
// answers alone is still right for as long as [Log.Holds].
package facts

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/fsutil/watch"
	"hmz.local/core/internal/machine/fence/safefile"
)

// A Log holds questions and their answers. A nil Log answers, and remembers nothing. One goroutine asks, and then
// any number may call Holds.
type Log struct {
	mu      sync.Mutex
	always  []func() bool // each asks again, and reports whether the answer is the same
	folders map[string]*folder
}

// A folder has the questions whose answers can change only if its entries do.
type folder struct {
	checks []func() bool
	stamp  Stamp // from when they last held
	known  bool
}

// Ask returns the answer to any question, which the caller must not modify. Holds asks it again each time.
func Ask[T any](l *Log, question func() T) T { return AskOf(l, "", question) }

// AskOf is [Ask] for a question about the entries of dir. Holds asks it again only if an entry may have been made,
// removed or renamed.
func AskOf[T any](l *Log, dir string, question func() T) T {
	answer := question()
	if l != nil {
		l.Note(dir, func() bool { return reflect.DeepEqual(question(), answer) })
	}
	return answer
}

// Note adds a check of the entries of dir, or of anything if dir is "".
func (l *Log) Note(dir string, holds func() bool) {
	switch {
	case l == nil:
	case dir == "":
		l.always = append(l.always, holds)
	case l.folders == nil:
		l.folders = map[string]*folder{dir: {checks: []func() bool{holds}}}
	case l.folders[dir] == nil:
		l.folders[dir] = &folder{checks: []func() bool{holds}}
	default:
		l.folders[dir].checks = append(l.folders[dir].checks, holds)
	}
}

// Holds reports whether every question would get the same answer now.
func (l *Log) Holds() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for dir, f := range l.folders {
		now := stampAt(dir)
		if f.known && f.stamp.VouchesFor(now) {
			continue
		}
		if !allHold(f.checks) {
			return false
		}
		f.stamp = now
		f.known = now.Equals(stampAt(dir))
	}
	return allHold(l.always)
}

func allHold(checks []func() bool) bool {
	for _, holds := range checks {
		if !holds() {
			return false
		}
	}
	return true
}

// Exists is [safefile.Exists].
func (l *Log) Exists(path string) bool {
	return AskOf(l, filepath.Dir(path), func() bool { return safefile.Exists(path) })
}

// IsDir is [safefile.IsDir].
func (l *Log) IsDir(path string) bool {
	return AskOf(l, filepath.Dir(path), func() bool { return safefile.IsDir(path) })
}

// Read returns what read makes of a file, which is nil if there is none.
func (l *Log) Read(path string, read func() []byte) []byte {
	if l == nil {
		return read()
	}
	if !l.Exists(path) {
		return nil
	}
	content := read()
	sum := sha256.Sum256(content) // the content may hold a key
	l.Note("", func() bool { return sha256.Sum256(read()) == sum })
	return content
}

// An Entry is a name in a folder.
type Entry struct {
	Name string
	Type fs.FileMode
}

// List returns the entries of a folder in order, as far as it can be read.
func (l *Log) List(dir string) []Entry {
	return AskOf(l, dir, func() (listed []Entry) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			listed = append(listed, Entry{entry.Name(), entry.Type()})
		}
		return listed
	})
}

// Glob is [filepath.Glob]. A bad pattern matches nothing.
func (l *Log) Glob(pattern string) []string {
	dir := filepath.Dir(pattern)
	if strings.ContainsAny(dir, `*?[\`) {
		dir = ""
	}
	return AskOf(l, dir, func() []string {
		found, _ := filepath.Glob(pattern)
		return found
	})
}

// A Stamp changes whenever its file or folder does. No process can set a ctime.
type Stamp struct {
	Inode       uint64
	Size, Ctime int64
	// Fresh says that the stamp was taken so soon after a change that another change might get the same ctime.
	Fresh bool
}

// StampOf returns the stamp of a file that has just been looked at.
func StampOf(stat *unix.Stat_t) Stamp {
	return Stamp{Inode: stat.Ino, Size: stat.Size, Ctime: stat.Ctim.Nano(), Fresh: !watch.IsSettled(stat, time.Now())}
}

// stampAt follows links. All that is missing has the zero stamp.
func stampAt(dir string) Stamp {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return Stamp{Fresh: !os.IsNotExist(err)}
	}
	return StampOf(&stat)
}

// Equals reports whether two stamps are of the same file in the same state, as far as they can tell.
func (s Stamp) Equals(other Stamp) bool {
	return s.Inode == other.Inode && s.Size == other.Size && s.Ctime == other.Ctime
}

// VouchesFor reports whether nothing can have changed between two stamps.
func (s Stamp) VouchesFor(later Stamp) bool { return !s.Fresh && s.Equals(later) }
