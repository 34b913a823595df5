package environment

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"hmz.local/core/internal/copies"
	"hmz.local/core/internal/machine"
)

// A copyCache holds what has been read of a copy's side folder. All the
// environments in one copy share it.
type copyCache struct {
	mu      sync.Mutex
	loaded  bool
	record  *copies.Record // nil for a scratch folder
	carried copies.Names
}

// side returns the side folder of the copy that e lies in, or "".
func (e *Environment) side() string {
	if e.copy == nil {
		return ""
	}
	return copies.SideOf(e.Store, e.Root)
}

// readCopy returns the record of the copy that e lies in, or nil, and the ignored files that it took along.
func (e *Environment) readCopy() (*copies.Record, copies.Names, error) {
	cache := e.copy
	if cache == nil {
		return nil, nil, nil
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if !cache.loaded {
		if err := cache.load(e.Machine, e.side()); err != nil {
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
	record, _, _ := e.readCopy() // Reach has reported any fault
	return record.Shown(e.Dir)
}

// fitCopy has a copy that was made for a fence do without one, as after a resume with --no-fence.
func (e *Environment) fitCopy(ctx context.Context) error {
	record, _, err := e.readCopy()
	if record == nil || !record.Mounted || e.Site != nil {
		return err
	}
	if _, err := e.Machine.ChangeCopy(ctx, e.side(), copies.Unmount); err != nil {
		return err
	}
	e.copy.mu.Lock()
	defer e.copy.mu.Unlock()
	e.copy.loaded = false
	return nil
}

// relocate points a fenced or unfenced command's variables at a copy that is not mounted.
func (e *Environment) relocate(command *machine.Command) error {
	record, _, err := e.readCopy()
	if record != nil && !record.Mounted {
		command.Env = record.Relocate(command.Env)
	}
	return err
}

// detachFor fits a copy for a trusted command, which sees it only at its own path and without layers.
func (e *Environment) detachFor(ctx context.Context, command *machine.Command) error {
	record, _, err := e.readCopy()
	if record == nil {
		return err
	}
	command.Env = record.Relocate(command.Env)
	_, err = e.Machine.ChangeCopy(ctx, e.side(), copies.Detach)
	return err
}

// freedEmptied reports whether a command that failed had emptied a layered folder, which is now a
// plain one. A mount point cannot be removed, so that is how `rm -r build` or `mvn clean` fails.
func (e *Environment) freedEmptied(ctx context.Context) bool {
	record, _, _ := e.readCopy()
	if record == nil || len(record.Layered) == 0 {
		return false
	}
	freed, err := e.Machine.ChangeCopy(ctx, e.side(), copies.DropEmptied)
	return freed && err == nil // otherwise the command's own failure stands
}
