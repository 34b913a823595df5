package gc

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"crypto/rand"
	"io"
	"os"
	"syscall"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine/fence/sweep"
)

// A folderInfo is what one walk of a folder found.
type folderInfo struct {
	path    string
	bytes   int64            // on disk
	changed time.Time        // when any of it was last written
	touched int64            // the latest ctime, which no program can set back
	nested  []string         // the folders below path that have a .git
	aside   string           // a path that the fence set aside, which git does not report
	linked  map[uint64]int64 // by inode, the bytes of each file that has several names
	hasGit  bool
	err     error // the first part that could not be read
}

// measure walks a folder. It does not enter another file system.
func measure(root string) folderInfo {
	s := folderInfo{path: root, linked: map[uint64]int64{}}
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
		if _, counted := s.linked[stat.Ino]; !counted {
			s.bytes += stat.Blocks * 512
		}
		if stat.Nlink > 1 && !entry.IsDir() {
			s.linked[stat.Ino] = stat.Blocks * 512
		}
		s.touched = max(s.touched, stat.Ctim.Nano())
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

func (s folderInfo) item(kind Kind) Item {
	return Item{Kind: kind, Path: s.path, Bytes: s.bytes, Changed: s.changed.UTC()}
}

// discardUnchanged removes a folder of root if it is still as it was when it was judged.
func (s folderInfo) discardUnchanged(root string) error {
	if now := measure(s.path); now.touched != s.touched {
		return kept("it has just changed")
	} else if now.err != nil {
		return keptIf("", now.err)
	}
	return discard(root, s.path)
}

// trashPrefix begins the name that a folder gets, at the top of its root, while it is being deleted.
const trashPrefix = ".gc-"

// discard removes path, which lies in root. It vanishes in one step, by a rename.
func discard(root, path string) error {
	within, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer within.Close()
	name := strings.TrimPrefix(path, root+"/")
	trashed := trashPrefix + rand.Text()
	if info, err := within.Lstat(name); err == nil && info.IsDir() && info.Mode().Perm()&0o200 == 0 {
		_ = within.Chmod(name, 0o700) // a folder must be writable to be moved; if this fails, so does the rename
	}
	if err := within.Rename(name, trashed); err != nil {
		return err
	}
	return purge(within, trashed)
}

// emptyTrash finishes what a killed gc began.
func (c *collector) emptyTrash() {
	for _, root := range []string{c.home, c.archive, c.store, c.machine} {
		for _, path := range c.list(root, trashPrefix+"*") {
			within, err := os.OpenRoot(root)
			if err == nil {
				err = errors.Join(purge(within, filepath.Base(path)), within.Close())
			}
			if err != nil {
				c.Warn(err)
			}
		}
	}
}

func purge(within *os.Root, name string) error {
	if err := forgetWorktree(within, name); err != nil {
		return err
	}
	if within.RemoveAll(name) == nil {
		return nil
	}
	// Some caches, such as Go's modules, are read-only.
	_ = filepath.WalkDir(filepath.Join(within.Name(), name), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = within.Chmod(strings.TrimPrefix(path, within.Name()+"/"), 0o700) // if this fails, RemoveAll reports it
		}
		return nil
	})
	return within.RemoveAll(name)
}

// forgetWorktree deletes git's record of a worktree that is in the trash. An agent could have pointed its .git at
// any record, so the record must itself name a worktree of this store that has gone.
func forgetWorktree(store *os.Root, name string) error {
	record, isLinked := strings.CutPrefix(firstLine(store, name+"/.git"), "gitdir: ")
	if !isLinked || filepath.Base(filepath.Dir(record)) != "worktrees" {
		return nil
	}
	records, err := os.OpenRoot(filepath.Dir(record))
	if err != nil {
		return nil //nolint:nilerr // it went with its repository
	}
	defer records.Close()
	was, ours := strings.CutPrefix(firstLine(records, filepath.Base(record)+"/gitdir"), store.Name()+"/")
	fits, _ := filepath.Match("*/"+environment.Worktrees+"/*/.git", was)
	if _, err := store.Lstat(filepath.Dir(was)); !ours || !fits || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return records.RemoveAll(filepath.Base(record))
}

// firstLine returns the first line of a regular file, and "" for anything else. It does not block on a pipe.
func firstLine(in *os.Root, name string) string {
	file, err := in.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, 4096))
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSuffix(line, "\r")
}
