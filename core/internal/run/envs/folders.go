package envs

import (
	"cmp"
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
	"hmz.local/core/internal/record/event"
)

// Derive makes the environment that a step asks for, and enters it under the step's ID.
func (t *Table) Derive(ctx context.Context, step effect.Step, e *effect.Derive, memo environment.Memo) (err error) {
	parent := t.entry(e.Env)
	if e.Kind != effect.Instance { // an instance's parent is a pool, which has no machine to reach
		if parent.Environment, err = t.Get(ctx, e.Env, step.Grant); err != nil {
			return err
		}
	}
	var derived *environment.Environment
	var root string
	switch e.Kind {
	case effect.Subdir:
		derived, err = parent.Subdir(e.Path)
	case effect.Worktree:
		wanted := workcopy.WorktreeSpec{Ref: e.Ref, Dir: e.Path, Copy: e.Copy, Bare: e.Bare, SparesRefs: e.SparesRefs}
		derived, root, err = workcopy.Worktree(ctx, parent.Environment, wanted, memo)
	case effect.Instance:
		derived, root, err = t.instance(ctx, step, e)
	default:
		derived, root, err = t.temporary(ctx, step, parent, e)
	}
	if err == nil {
		e.Result = effect.DeriveResult{Env: effect.Env(step.ID), Workdir: effect.Bytes(derived.Dir), Root: effect.Bytes(root)}
		t.add(step, e)
		if root != "" {
			t.shareCopy(e.Result.Env, t.entry(e.Result.Env).Under(step.Grant))
		}
	}
	if e.Kind == effect.Instance {
		return err
	}
	backUpErr := parent.backUp(ctx) // also after a failure, which may have left files
	return cmp.Or(err, backUpErr)
}

// Recall follows a replayed step in the table, and touches no file.
func (t *Table) Recall(step effect.Step) {
	t.FollowCommits(step)
	switch e := step.Effect.(type) {
	case *effect.Derive:
		t.add(step, e)
	case *effect.Remove:
		f := t.entry(e.Env).folder
		t.handOver(f, e.Discard)
		t.forgetAll(f)
	case *effect.Leave:
		if e.How == event.HowDone {
			t.forgetAll(t.unneededAfter(step.Call)...)
		}
	}
}

// add enters what a step has derived, now or in the run that this one resumes.
func (t *Table) add(step effect.Step, e *effect.Derive) {
	parent := t.entry(e.Env)
	source := parent
	if e.Kind == effect.Instance {
		parent = t.hostOf(step, e)
		source = t.entry(e.Source)
	}
	derived := parent
	derived.Environment = parent.At(string(e.Result.Workdir), false)
	root := string(e.Result.Root) // "" for a subdir, which lies in its parent's folder
	if root != "" {
		derived.Environment = parent.In(root, derived.Dir)
		derived.folder = t.lockFolder(parent, root, step, e.Kind)
		derived.folder.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if root != "" {
		derived.folder.source = source
		derived.folder.named = e.ID != ""
		derived.folder.lasting = e.ID != "" && t.plan.Flow.KeepsState
	}
	t.entries[e.Result.Env] = derived
}

// lockFolder returns the folder at root with its mutex held, and notes that the step's call needs it.
func (t *Table) lockFolder(parent entry, root string, step effect.Step, kind string) *folder {
	at := location{parent.Machine, root}
	parent.Environment = parent.Under(step.Grant)
	for {
		t.mu.Lock()
		f := t.folders[at]
		if f == nil {
			f = &folder{root: root, kind: kind, parent: parent, calls: map[string]bool{}}
			t.folders[at] = f
		}
		f.calls[step.Call] = true
		t.mu.Unlock()
		f.mu.Lock()
		if !f.removed {
			return f
		}
		f.mu.Unlock() // another branch has just removed it
	}
}

// temporary makes a clone or a scratch folder. One that has an ID is reused as it is found.
func (t *Table) temporary(ctx context.Context, step effect.Step, parent entry, e *effect.Derive) (derived *environment.Environment, root string, err error) {
	fill := workcopy.Clone
	if e.Kind == effect.Scratch {
		fill = workcopy.Scratch
	}
	root = t.rootOf(parent, e.Kind, cmp.Or(e.ID, t.plan.Lineage+"-"+step.ID))
	f := t.lockFolder(parent, root, step, e.Kind)
	defer f.mu.Unlock()
	if err := f.hold(ctx); err != nil {
		t.forget(f) // another run has it, so this one must not remove it
		return nil, "", err
	}
	if e.ID == "" {
		if err := t.clear(ctx, parent.Environment, root, e.Kind); err != nil {
			return nil, "", err
		}
	}
	derived, err = fill(ctx, parent.Environment, root)
	return derived, root, err
}

// rootOf returns where the clone or the scratch folder with that ID lies.
func (t *Table) rootOf(parent entry, kind, id string) string {
	store := environment.Clones
	if kind == effect.Scratch {
		store = environment.Scratches
	}
	root := parent.StorePath(store, id)
	// That path depends on the parent's. If the parent has moved since the folder was made, the folder keeps its old path.
	for _, made := range t.foldersWhere(func(f *folder) bool { return f.kind == kind && f.parent.Machine == parent.Machine }) {
		if made.parent.Dir == parent.Dir && path.Base(made.root) == path.Base(root) {
			return made.root
		}
	}
	return root
}

// RemoveNamed is [Table.Remove] for the clone or the scratch folder that has an ID. An earlier run may have made it, or none.
func (t *Table) RemoveNamed(ctx context.Context, step effect.Step, e *effect.RemoveNamed) (err error) {
	parent := t.entry(e.Env)
	if parent.Environment, err = t.Get(ctx, e.Env, step.Grant); err != nil {
		return err
	}
	f := t.lockFolder(parent, t.rootOf(parent, e.Kind, e.ID), step, e.Kind)
	if err = f.hold(ctx); err != nil {
		t.forget(f) // another run has it
	}
	f.mu.Unlock()
	if err != nil {
		return err
	}
	t.mu.Lock()
	f.source = t.entries[e.Env]
	t.mu.Unlock()
	return t.remove(ctx, f, false)
}

// clear makes room at root. What --redo finds there is set aside. Otherwise it is
// the leftover of a kill, which came before anything could use it.
func (t *Table) clear(ctx context.Context, parent *environment.Environment, root, kind string) error {
	if !t.plan.Replay.Rewound || !parent.Exists(root) {
		return workcopy.Empty(ctx, parent, root)
	}
	aside, err := workcopy.SetAside(ctx, parent, root, t.plan.Epic)
	if err == nil {
		t.stream.Note(fmt.Sprintf("the %s is made anew; what it held is in %s", kind, aside))
	}
	return err
}

// hostName is the table's name for what the instance that a step makes lies in.
func hostName(step effect.Step) effect.Env { return effect.Env(step.ID + " host") }

// hostOf returns what an instance is made in. A remote pool gives it a machine of its own.
// A local pool makes it from the source if that is local too, and otherwise in the pool's folder.
func (t *Table) hostOf(step effect.Step, e *effect.Derive) entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	pool, source := t.entries[e.Env], t.entries[e.Source]
	host, made := t.entries[hostName(step)]
	switch {
	case made:
	case pool.role != nil:
		host = entry{Environment: new(*pool.Environment), role: pool.role, lease: t.addLease(pool.role, step.ID)}
		host.Machine = host.lease
	case source.role == nil:
		host = source
	default:
		host = pool
	}
	t.entries[hostName(step)] = host
	return host
}

// instance waits for a machine, and copies the source there.
func (t *Table) instance(ctx context.Context, step effect.Step, e *effect.Derive) (derived *environment.Environment, root string, err error) {
	source, err := t.Get(ctx, e.Source, e.SourceGrant)
	if err != nil {
		return nil, "", err
	}
	host := t.hostOf(step, e)
	if host.lease == nil && source.Machine.IsLocal() {
		return t.temporary(ctx, step, entry{Environment: source}, e)
	}
	derived, root, err = t.copyInto(ctx, host.Under(step.Grant), source, t.plan.Lineage+"-"+step.ID)
	if err == nil {
		return derived, root, host.backUp(ctx)
	}
	if host.lease != nil && host.lease.Drops() == 0 { // after a drop the step is tried again, on the same lease
		err = errors.Join(err, host.lease.Release(ctx), host.lease.Forget())
	}
	return nil, "", err
}

func (t *Table) copyInto(ctx context.Context, host, source *environment.Environment, id string) (*environment.Environment, string, error) {
	host, err := host.Reach(ctx)
	if err != nil {
		return nil, "", err
	}
	if root := workcopy.InstancePath(host, id); t.plan.Replay.Rewound && host.Exists(root) { // --redo makes it anew
		into, err := t.savedFolder()
		if err != nil {
			return nil, "", err
		}
		if err := unsaved.Save(ctx, host.In(root, root), source, unsaved.Commits{}, into); err != nil {
			return nil, "", err
		}
	}
	return workcopy.Instance(ctx, host, source, id, t.plan.Vars.Files)
}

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
		t.tidy(ctx, t.foldersWhere(func(f *folder) bool { return isTemporary(f) && !f.lasting }))
	}
	kept := t.foldersWhere(isTemporary)
	if len(kept) > 0 && (!done || t.plan.Flow.KeepsState) {
		where := path.Dir(kept[0].root)
		if lease := kept[0].parent.lease; lease != nil && lease.Contained() {
			where = path.Join(t.plan.Store, "mirrors")
		}
		t.stream.Note(fmt.Sprintf("clones and scratch folders are kept for --resume: %d, in %s", len(kept), where))
	}
	if folder, err := t.savedFolder(); err == nil {
		if saved, _ := os.ReadDir(folder); len(saved) > 0 {
			t.stream.Note(fmt.Sprintf("work that was not applied is saved in %s, with a README for each copy, until `hmz gc --only salvage` removes it", folder))
		}
	}
	t.forgetAll(kept...)
	if err := t.Release(ctx, done && len(kept) == 0); err != nil {
		t.stream.Note(err.Error())
	}
	t.undone.tell(t.stream.Note)
}

// Release gives every machine back. With dropBackups it deletes what was copied from each, unless that has a worktree.
// The removal of the fences' scratch folder goes on until [Table.Wait] returns.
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
	if t.Local.Fences != nil {
		t.Local.Fences.Stop()
		t.removing.Go(func() { _ = t.Local.Fences.RemoveScratch() }) // the next run removes what is left
	}
	if t.branchLock != nil {
		t.branchLock.Close()
	}
	return errors.Join(faults...)
}

// Wait waits for what Release or Close has left under way.
func (t *Table) Wait() { t.removing.Wait() }

// isTemporary reports whether hmz removes f unasked. A worktree stays.
func isTemporary(f *folder) bool { return f.kind != effect.Worktree }

// unneededAfter notes that a call has returned well, and returns the temporary folders that no other call needs.
func (t *Table) unneededAfter(call string) []*folder {
	return t.foldersWhere(func(f *folder) bool {
		if !isTemporary(f) || f.lasting || !f.calls[call] {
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
	// A flow may discard a folder's own work, but not what another folder has left in its care.
	if commits := t.handOver(f, discard); !discard || len(commits.Owed) > 0 {
		if err := t.save(ctx, f, commits); err != nil {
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
func (t *Table) save(ctx context.Context, f *folder, commits unsaved.Commits) error {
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
		err = unsaved.Save(ctx, parent.In(f.root, f.root), origin, commits, into)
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
