package gc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// children returns what lies at steps below root, where "*" is any name. No step is a symbolic link.
func children(root string, steps ...string) ([]string, error) {
	if len(steps) == 0 {
		return []string{root}, nil
	}
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	var found []string
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 && (steps[0] == "*" || steps[0] == entry.Name()) {
			below, fault := children(filepath.Join(root, entry.Name()), steps[1:]...)
			found, err = append(found, below...), errors.Join(err, fault)
		}
	}
	return found, err
}

// list is children, with faults told to the user.
func (c *collector) list(root string, steps ...string) []string {
	found, err := children(root, steps...)
	if err != nil {
		c.Warn(err)
	}
	return found
}

// A survey is what one walk of a folder found.
type survey struct {
	path    string
	bytes   int64     // on disk
	changed time.Time // when any of it was last written
	touched int64     // the latest ctime, which no program can set back
	nested  []string  // the folders below path that have a .git
	hasGit  bool
	err     error // the first part that could not be read
}

func measure(root string) survey {
	s := survey{path: root}
	var device any
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &stat)
		}
		if path == root {
			device = stat.Dev
		}
		if err == nil && entry.IsDir() && device != any(stat.Dev) {
			s.err = errors.New("another file system is mounted at " + path)
			return filepath.SkipDir
		}
		if err != nil {
			if s.err == nil {
				s.err = err
			}
			return nil //nolint:nilerr // the rest still counts
		}
		s.bytes, s.touched = s.bytes+stat.Blocks*512, max(s.touched, stat.Ctim.Nano())
		// A file that an archive dated in the future is as old as its ctime.
		if written := time.Unix(0, min(stat.Mtim.Nano(), stat.Ctim.Nano())); written.After(s.changed) {
			s.changed = written
		}
		if name := strings.TrimPrefix(path, root+"/"); name == ".git" {
			s.hasGit = true
		} else if entry.Name() == ".git" {
			s.nested = append(s.nested, filepath.Dir(name))
		}
		return nil
	})
	return s
}

func (s survey) item(kind Kind) Item {
	return Item{Kind: kind, Path: s.path, Bytes: s.bytes, Changed: s.changed.UTC()}
}

// discardUnchanged removes a folder of root if it is still as it was when it was judged.
func (s survey) discardUnchanged(root string) error {
	if now := measure(s.path); now.touched != s.touched {
		return kept("it has just changed")
	}
	return discard(root, s.path)
}
