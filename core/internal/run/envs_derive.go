package run

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/event"
)

func (w *world) derive(ctx context.Context, step effect.Step, parent *environment.Environment, e *effect.Derive) (err error) {
	var derived *environment.Environment
	var root string
	switch e.Kind {
	case effect.Subdir:
		derived, err = parent.Subdir(e.Path)
	case effect.Worktree:
		derived, root, err = parent.Worktree(ctx, environment.Worktree{Ref: e.Ref, Dir: e.Path, Copy: e.Copy, Bare: e.Bare, SparesRefs: e.SparesRefs}, w.memo(step))
	case effect.Instance:
		derived, root, err = w.instance(ctx, step, e)
	default:
		derived, root, err = w.temporary(ctx, step, parent, e)
	}
	if err == nil {
		e.Result = effect.DeriveResult{Env: effect.Env(step.ID), Workdir: effect.Bytes(derived.Dir), Root: effect.Bytes(root)}
		w.envs.add(step, e)
	}
	return err
}

// temporary makes a clone or a scratch folder. One with an id is taken as it is found.
func (w *world) temporary(ctx context.Context, step effect.Step, parent *environment.Environment, e *effect.Derive) (derived *environment.Environment, root string, err error) {
	kind, fill := environment.Clones, parent.Clone
	if e.Kind == effect.Scratch {
		kind, fill = environment.Scratches, parent.Scratch
	}
	root = parent.Place(kind, cmp.Or(e.ID, w.lineage+"-"+step.ID))
	root = w.envs.namesake(parent, root, e.Kind)
	f := w.envs.claim(parent, root, step, e.Kind)
	defer f.mu.Unlock()
	if err = f.hold(ctx); err != nil {
		w.envs.forget(f) // it is not this run's to remove
		return nil, "", err
	}
	switch {
	case e.ID != "":
	case w.rewound && parent.Exists(root):
		var aside string
		if aside, err = parent.SetAside(ctx, root, path.Base(w.stream.record.Dir())); err == nil {
			w.stream.note(fmt.Sprintf("the %s is made anew; what it held is in %s", e.Kind, aside))
		}
	default:
		err = parent.Empty(ctx, root) // a kill came before anything could use it
	}
	if err == nil {
		derived, err = fill(ctx, root)
	}
	return derived, root, err
}

// recallEnvs follows a replayed step in the table, and touches no file.
func (w *world) recallEnvs(step effect.Step) {
	switch e := step.Effect.(type) {
	case *effect.Derive:
		w.envs.add(step, e)
	case *effect.Branch:
		w.branches.recall(step, e)
	case *effect.Remove:
		w.envs.drop(w.envs.place(e.Env).in)
	case *effect.Leave:
		if e.How == event.HowDone {
			w.envs.drop(w.envs.release(step.Call)...)
		}
	}
}
