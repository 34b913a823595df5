package environment

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
)

// A copyCache holds the record of a copy, once that has been read from the copy's side folder. All the
// environments in one copy share it.
type copyCache struct {
	mu      sync.Mutex
	loaded  bool
	record  *copies.Record // nil for a scratch folder
	carried copies.Names
}

// sideFolder returns the folder with the record and the layers of the copy that e lies in, or "" outside a copy.
func (e *Environment) sideFolder() string {
	if e.copy == nil {
		return ""
	}
	return copies.SideOf(e.Store, e.Root)
}

// CopyRecord returns the record of the copy that e lies in, or nil, and the ignored files that it took along.
func (e *Environment) CopyRecord() (*copies.Record, copies.Names, error) {
	cache := e.copy
	if cache == nil {
		return nil, nil, nil
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if !cache.loaded {
		if err := cache.load(e.Machine, e.sideFolder()); err != nil {
			return nil, nil, err
		}
		cache.loaded = true
	}
	return cache.record, cache.carried, nil
}

func (c *copyCache) load(on machine.Machine, side string) error {
	dir, err := on.OpenDir(side)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	c.record, err = copies.Read(dir)
	if c.record == nil {
		return err
	}
	carried, err := copies.ReadCarried(dir)
	c.carried = copies.NamesOf(carried)
	return err
}

// Shown returns e's folder as its agents and commands see it. In a clone or
// a worktree that is the original's path, where the machine can do that.
func (e *Environment) Shown() string {
	record, _, _ := e.CopyRecord() // Reach has reported any fault
	return record.Shown(e.Dir)
}

// fitCopy turns a copy that relies on a fence's mounts into a plain folder if e has no fence, as after a resume
// with --no-fence.
func (e *Environment) fitCopy(ctx context.Context) error {
	record, _, err := e.CopyRecord()
	if record == nil || !record.Mounted || e.Fencer != nil {
		return err
	}
	if _, err := e.Machine.ChangeCopy(ctx, e.sideFolder(), copies.Change{Detach: true, Unmount: true}); err != nil {
		return err
	}
	e.copy.mu.Lock()
	defer e.copy.mu.Unlock()
	e.copy.loaded = false
	return nil
}

// relocate rewrites the original's paths in a command's variables to the copy's, unless the copy is mounted at the
// original's path.
func (e *Environment) relocate(command *machine.Command) error {
	record, _, err := e.CopyRecord()
	if record != nil && !record.Mounted {
		command.Env = record.Relocate(command.Env)
	}
	return err
}

// detachFor prepares a copy for a trusted command. That runs outside the fence, so it sees no layer, and sees the
// copy only at its real path.
func (e *Environment) detachFor(ctx context.Context, command *machine.Command) error {
	record, _, err := e.CopyRecord()
	if record == nil {
		return err
	}
	command.Env = record.Relocate(command.Env)
	_, err = e.Machine.ChangeCopy(ctx, e.sideFolder(), copies.Change{Detach: true})
	return err
}

// mountErrors are the system's words for a folder that cannot be renamed because of a mount.
var mountErrors = []string{"resource busy", "cross-device link"}

// freeFolders turns the layered folders that a failed command stumbled over into plain ones, and reports whether
// there were any. A mount point cannot be removed or renamed, as `rm -r build`, `mvn clean` and `mv dist old` try to.
func (e *Environment) freeFolders(ctx context.Context, output Output) bool {
	record, _, _ := e.CopyRecord()
	if record == nil || len(record.Layered) == 0 {
		return false
	}
	var change copies.Change
	for line := range strings.Lines(output.Stderr + "\n" + output.Stdout) {
		if !slices.ContainsFunc(mountErrors, func(words string) bool { return strings.Contains(line, words) }) {
			continue
		}
		for _, name := range record.Layered {
			if strings.Contains(line, path.Base(name)) && !slices.Contains(change.Free, name) {
				change.Free = append(change.Free, name)
			}
		}
	}
	freed, err := e.Machine.ChangeCopy(ctx, e.sideFolder(), change)
	return freed && err == nil // otherwise the command's own failure stands
}
