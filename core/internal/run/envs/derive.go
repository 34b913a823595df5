package envs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/flow/effect"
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
	}
	if e.Kind == effect.Instance {
		return err
	}
	backUpErr := parent.backUp(ctx) // also after a failure, which may have left files
	return cmp.Or(err, backUpErr)
}

// Recall follows a replayed step in the table, and touches no file.
func (t *Table) Recall(step effect.Step) {
	switch e := step.Effect.(type) {
	case *effect.Derive:
		t.add(step, e)
	case *effect.Remove:
		t.forgetAll(t.entry(e.Env).folder)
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
	store, fill := environment.Clones, workcopy.Clone
	if e.Kind == effect.Scratch {
		store, fill = environment.Scratches, workcopy.Scratch
	}
	root = parent.StorePath(store, cmp.Or(e.ID, t.plan.Lineage+"-"+step.ID))
	// That path depends on the parent's. If the parent has moved since the folder was made, the folder keeps its old path.
	for _, made := range t.foldersWhere(func(f *folder) bool { return f.kind == e.Kind && f.parent.Machine == parent.Machine }) {
		if made.parent.Dir == parent.Dir && path.Base(made.root) == path.Base(root) {
			root = made.root
			break
		}
	}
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
		if err := unsaved.Save(ctx, host.In(root, root), source, into); err != nil {
			return nil, "", err
		}
	}
	return workcopy.Instance(ctx, host, source, id, t.plan.Vars.Files)
}
