package envs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/remote"
)

// Remove deletes the folder that an environment lies in. Unless discard is set, it first saves the
// work that only the folder has. If a machine goes with the folder, leaving is told of it beforehand.
func (t *Table) Remove(ctx context.Context, name effect.Env, discard bool, leaving func(machine.Machine)) error {
	f := t.entry(name).folder
	if lease := f.ownLease(); lease != nil {
		leaving(lease)
	}
	return t.remove(ctx, f, discard)
}

// Returned removes the clones, scratch folders and instances that only a call needed, once it has returned well.
func (t *Table) Returned(ctx context.Context, call string) { t.tidy(ctx, t.unneededAfter(call)) }

// Close ends the run's use of every environment. Unless the run is done, it keeps
// the clones and scratch folders for a resume.
func (t *Table) Close(ctx context.Context, done bool) {
	if done {
		t.tidy(ctx, t.foldersWhere(isTemporary))
	}
	kept := t.foldersWhere(isTemporary)
	if len(kept) > 0 && !done {
		where := path.Dir(kept[0].root)
		if lease := kept[0].parent.lease; lease != nil && lease.Contained() {
			where = path.Join(t.plan.Store, "mirrors")
		}
		t.stream.Note(fmt.Sprintf("clones and scratch folders are kept for --resume: %d, in %s", len(kept), where))
	}
	if folder, err := t.savedFolder(); err == nil {
		if saved, _ := os.ReadDir(folder); len(saved) > 0 {
			t.stream.Note(fmt.Sprintf("removed copies had files or commits that exist nowhere else; those are in %s, with a README for each copy, until `hmz gc --only salvage` removes them", folder))
		}
	}
	t.forgetAll(kept...)
	if err := t.Release(ctx, done && len(kept) == 0); err != nil {
		t.stream.Note(err.Error())
	}
	t.undone.tell(t.stream.Note)
}

// Release gives every machine back. With dropBackups it deletes what was copied from each, unless that has a worktree.
func (t *Table) Release(ctx context.Context, dropBackups bool) error {
	var releasing sync.WaitGroup
	faults := make([]error, len(t.leases))
	for i, lease := range t.leases {
		releasing.Go(func() {
			faults[i] = lease.Release(ctx)
			if kept := lease.Worktrees(); dropBackups && kept != "" {
				t.stream.Note("worktrees that were made in a container are kept in " + kept + "; `git worktree prune` forgets them")
			} else if dropBackups {
				faults[i] = errors.Join(faults[i], lease.Forget())
			}
		})
	}
	releasing.Wait()
	if t.Local.Site != nil {
		_ = t.Local.Site.Close() // the next run removes what is left
	}
	return errors.Join(faults...)
}

// isTemporary reports whether hmz removes f unasked. A worktree stays.
func isTemporary(f *folder) bool { return f.kind != effect.Worktree }

// unneededAfter notes that a call has returned well, and returns the temporary folders that no other call needs.
func (t *Table) unneededAfter(call string) []*folder {
	return t.foldersWhere(func(f *folder) bool {
		if !isTemporary(f) || !f.calls[call] {
			return false
		}
		delete(f.calls, call)
		return len(f.calls) == 0
	})
}

// tidy removes folders whose work is done. A failure to remove one is only a note.
func (t *Table) tidy(ctx context.Context, folders []*folder) {
	if err := t.removeAll(context.WithoutCancel(ctx), folders, false); err != nil {
		t.stream.Note(err.Error())
	}
}

func (t *Table) removeAll(ctx context.Context, folders []*folder, discard bool) (err error) {
	for _, f := range folders {
		err = errors.Join(err, t.remove(ctx, f, discard))
	}
	return err
}

func (t *Table) remove(ctx context.Context, f *folder, discard bool) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.removed {
		return nil
	}
	if !discard {
		if err := t.save(ctx, f); err != nil {
			return err
		}
	}
	if lease := f.ownLease(); lease != nil {
		err = t.removeInstance(ctx, f, lease, discard)
	} else {
		err = f.destroy(ctx)
	}
	if err == nil {
		t.forget(f)
	}
	return err
}

// removeInstance removes an instance with all that was derived from it, and gives its machine back. f.mu is held.
func (t *Table) removeInstance(ctx context.Context, f *folder, lease *remote.Machine, discard bool) (err error) {
	others := t.foldersWhere(func(other *folder) bool { return other != f && other.parent.lease == lease })
	if lease.Contained() && discard { // they go with the container, which need not be started for this
		t.forgetAll(others...)
	} else if err := t.removeAll(ctx, others, discard); err != nil {
		return err // the machine has work that is not saved
	}
	if !lease.Contained() {
		err = f.destroy(ctx)
	}
	return errors.Join(err, lease.Release(ctx), lease.Forget())
}

// destroy deletes the folder's files. f.mu is held.
func (f *folder) destroy(ctx context.Context) error {
	parent, err := f.parent.Reach(ctx)
	if err != nil {
		return err
	}
	if err := f.hold(ctx); err != nil {
		return err
	}
	destroy := workcopy.Destroy
	if f.kind == effect.Worktree {
		destroy = workcopy.RemoveWorktree
	}
	if err := destroy(ctx, parent, f.root); err != nil {
		return err
	}
	return f.parent.backUp(ctx)
}

// forget takes a folder out of the table, and leaves its files as they are. f.mu is held.
func (t *Table) forget(f *folder) {
	if f.lock != nil {
		f.lock.Close()
	}
	f.lock = nil
	f.removed = true
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.folders[f.location()] == f {
		delete(t.folders, f.location())
	}
}

func (t *Table) forgetAll(folders ...*folder) {
	for _, f := range folders {
		f.mu.Lock()
		t.forget(f)
		f.mu.Unlock()
	}
}

// savedFolder is where this machine keeps the work of removed folders, whichever machine they were on.
func (t *Table) savedFolder() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, unsaved.Folder, t.plan.Lineage), err
}

// save copies out the files and commits that only f has. f.mu is held.
func (t *Table) save(ctx context.Context, f *folder) error {
	into, err := t.savedFolder()
	if err != nil {
		return err
	}
	parent, err := f.parent.Reach(ctx)
	if err != nil || !parent.Exists(f.root) {
		return err
	}
	if err := f.hold(ctx); err != nil {
		return err
	}
	origin := t.originOf(f)
	if origin != nil {
		origin, err = origin.Under(f.parent.Grant).Reach(ctx)
	}
	if err == nil {
		err = unsaved.Save(ctx, parent.In(f.root, f.root), origin, into)
	}
	if err != nil {
		return fmt.Errorf("the %s %s stays, since hmz cannot save what only it has: %w; delete it yourself, or use remove(discard = True)", f.kind, f.root, err)
	}
	return nil
}

// originOf returns the nearest environment that f was copied from and that is still there.
// It is nil for a scratch folder, and for a folder whose making has failed.
func (t *Table) originOf(f *folder) *environment.Environment {
	if f.kind == effect.Scratch {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	source := f.source
	for source.folder != nil && t.folders[source.folder.location()] != source.folder {
		source = source.folder.source
	}
	return source.Environment
}
