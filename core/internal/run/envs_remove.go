package run

import (
	"context"
	"errors"
	"maps"
	"slices"

	"hmz.local/core/internal/effect"
)

// forget takes a folder out of the table. f.mu is held.
func (t *envTable) forget(f *folder) {
	if f.lock != nil {
		f.lock.Close()
	}
	f.lock, f.removed = nil, true
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := (location{f.parent.Machine, f.root}); t.folders[at] == f {
		delete(t.folders, at)
	}
}

// drop forgets folders and leaves them on disk.
func (t *envTable) drop(folders ...*folder) {
	for _, f := range folders {
		f.mu.Lock()
		t.forget(f)
		f.mu.Unlock()
	}
}

func (t *envTable) remove(ctx context.Context, f *folder) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.removed {
		return nil
	}
	if own := f.outpost(); own != nil {
		err = t.dismantle(ctx, f, own)
	} else {
		err = f.destroy(ctx)
	}
	if err == nil {
		t.forget(f)
	}
	return err
}

// destroy deletes the folder's files. f.mu is held.
func (f *folder) destroy(ctx context.Context) error {
	parent, err := f.parent.Reach(ctx)
	switch {
	case err != nil:
	case f.kind == effect.Worktree:
		err = parent.RemoveWorktree(ctx, f.root)
	default:
		if err = f.hold(ctx); err == nil {
			err = parent.Destroy(ctx, f.root)
		}
	}
	if err == nil {
		err = keep(ctx, parent.Machine)
	}
	return err
}

// temporaries returns all but the worktrees.
func (t *envTable) temporaries() []*folder {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(t.folders)), func(f *folder) bool { return f.kind == effect.Worktree })
}

// release returns the temporaries that nobody needs once call has returned well.
func (t *envTable) release(call string) (unneeded []*folder) {
	temporaries := t.temporaries()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range temporaries {
		if f.calls[call] {
			if delete(f.calls, call); len(f.calls) == 0 {
				unneeded = append(unneeded, f)
			}
		}
	}
	return unneeded
}

func (t *envTable) removeAll(ctx context.Context, folders []*folder) (err error) {
	for _, f := range folders {
		err = errors.Join(err, t.remove(ctx, f))
	}
	return err
}
