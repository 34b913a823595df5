package gc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
)

// The roots are the folders that gc removes from. Each may be a symbolic link or
// a file system of its own, but below them no link is followed.
type roots struct{ home, archive, store, machine string }

func findRoots() (roots, error) {
	home, err := paths.Home()
	if err != nil {
		return roots{}, err
	}
	machine, err := paths.Machine()
	return roots{
		home: fence.Resolved(home), archive: fence.Resolved(filepath.Join(home, "epics")),
		store: fence.Resolved(filepath.Join(home, "envs")), machine: fence.Resolved(machine),
	}, err
}

// visible matches all but the trash, and files that are on their way.
const visible = "[^.]*"

// list returns what lies below root, with a pattern for each step. It tells the user of faults.
func (c *collector) list(root string, steps ...string) (found []string) {
	if len(steps) == 0 {
		return []string{root}
	}
	entries, err := readDir(root)
	if err != nil {
		c.Warn(err)
	}
	for _, entry := range entries {
		if fits, _ := filepath.Match(steps[0], entry.Name()); fits && entry.Type()&fs.ModeSymlink == 0 {
			found = append(found, c.list(filepath.Join(root, entry.Name()), steps[1:]...)...)
		}
	}
	return found
}

// readDir takes what is no folder for an empty one.
func readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return entries, err
}
