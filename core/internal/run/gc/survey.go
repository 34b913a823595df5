package gc

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/sweep"
)

// A survey is what one walk of a folder found.
type survey struct {
	path    string
	bytes   int64     // on disk
	changed time.Time // when any of it was last written
	touched int64     // the latest ctime, which no program can set back
	nested  []string  // the folders below path that have a .git
	aside   string    // a folder with what the fence set aside, which git ignores
	hasGit  bool
	err     error // the first part that could not be read
}

func measure(root string) survey {
	s := survey{path: root}
	var top unix.Stat_t
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &stat)
		}
		if path == root {
			top = stat
		}
		if err == nil && entry.IsDir() && stat.Dev != top.Dev {
			s.err = errors.New("another file system is mounted at " + path)
			return filepath.SkipDir
		}
		if err != nil {
			s.err = cmp.Or(s.err, err)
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
		} else if strings.Contains(entry.Name(), sweep.AsideMark) {
			s.aside = name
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
	} else if now.err != nil {
		return keptIf("", now.err)
	}
	return discard(root, s.path)
}
