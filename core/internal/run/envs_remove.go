package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine/remote"
	"hmz.local/core/internal/record/event"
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

func (t *envTable) remove(ctx context.Context, f *folder, how removal) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.removed {
		return nil
	}
	if err := t.salvage(ctx, f, how); err != nil {
		return err
	}
	if own := f.outpost(); own != nil {
		err = t.dismantle(ctx, f, own, how)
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

func (t *envTable) removeAll(ctx context.Context, folders []*folder, how removal) (err error) {
	for _, f := range folders {
		err = errors.Join(err, t.remove(ctx, f, how))
	}
	return err
}

// close gives every machine back. Unless the run is done and made no worktree, what was brought back from them stays.
func (t *envTable) close(ctx context.Context, done bool) error {
	var closing sync.WaitGroup
	faults := make([]error, len(t.outposts))
	for i, far := range t.outposts {
		closing.Go(func() {
			faults[i] = far.Release(ctx)
			if kept := far.Worktrees(); done && kept != "" {
				t.site.stream.note("worktrees that were made in a container are kept in " + kept + "; `git worktree prune` forgets them")
			} else if done {
				faults[i] = errors.Join(faults[i], far.Forget())
			}
		})
	}
	if closing.Wait(); t.local.Site != nil {
		_ = t.local.Site.Close() // the next run removes what is left
	}
	return errors.Join(faults...)
}

// tidy removes folders whose work is done. A failure to do so does not undo that work.
func (w *world) tidy(ctx context.Context, folders []*folder) {
	if err := w.envs.removeAll(context.WithoutCancel(ctx), folders, w.removal(false)); err != nil {
		w.stream.note(err.Error())
	}
}

// closeEnvs keeps the clones and scratch folders of a run that may yet be resumed.
func (w *world) closeEnvs(ctx context.Context, how event.How) {
	if how == event.HowDone {
		w.tidy(ctx, w.envs.temporaries())
	}
	kept := w.envs.temporaries()
	if len(kept) > 0 && how != event.HowDone {
		where := path.Dir(kept[0].root)
		if far, isFar := kept[0].parent.Machine.(*remote.Outpost); isFar && far.Contained() {
			where = path.Join(w.envs.site.run.envStore, "mirrors")
		}
		w.stream.note(fmt.Sprintf("clones and scratch folders are kept for --resume: %d, in %s", len(kept), where))
	}
	w.noteSalvage()
	w.envs.drop(kept...)
	if err := w.envs.close(ctx, how == event.HowDone && len(kept) == 0); err != nil {
		w.stream.note(err.Error())
	}
	w.stream.undone.tell(w.stream.note)
}
