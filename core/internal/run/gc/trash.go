package gc

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/env/environment"
)

// trashPrefix begins the name, at the top of a root, of what is on its way out.
const trashPrefix = ".gc-"

// discard removes path, which lies in root. It vanishes in one step, by a rename.
func discard(root, path string) error {
	within, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer within.Close()
	name, trashed := strings.TrimPrefix(path, root+"/"), trashPrefix+rand.Text()
	if info, err := within.Lstat(name); err == nil && info.IsDir() && info.Mode().Perm()&0o200 == 0 {
		_ = within.Chmod(name, 0o700) // moving a folder writes its "..", and the rename tells of a failure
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
			_ = within.Chmod(strings.TrimPrefix(path, within.Name()+"/"), 0o700) // RemoveAll tells of what stays
		}
		return nil
	})
	return within.RemoveAll(name)
}

// forgetWorktree deletes git's record of a trashed worktree. An agent could write
// its .git, so the record must name in return a worktree of this store that has gone.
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

// firstLine returns "" for all but a regular file, and waits for no pipe.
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
