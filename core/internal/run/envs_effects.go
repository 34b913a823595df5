package run

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"hmz.local/core/internal/effect"
	"hmz.local/core/internal/environment"
	"hmz.local/core/internal/event"
	"hmz.local/core/internal/machine/outpost"
)

// maxRelinks ends an effect that loses its link each time.
const maxRelinks = 5

// inEnvironment carries out an effect on the files of an environment. One that a
// lost link cuts off runs again, as it would after a crash.
func (w *world) inEnvironment(ctx context.Context, step effect.Step, name effect.Env) error {
	for relinks := 0; ; relinks++ {
		drops := w.envs.drops(step, name)
		err := w.onceIn(ctx, step, name)
		if err == nil || ctx.Err() != nil || w.envs.drops(step, name) == drops || relinks == maxRelinks {
			return err
		}
	}
}

func (w *world) onceIn(ctx context.Context, step effect.Step, name effect.Env) error {
	if e, derives := step.Effect.(*effect.Derive); derives && e.Kind == effect.Instance {
		return w.derive(ctx, step, nil, e) // a pool has no machine to reach
	}
	env, err := w.envs.get(ctx, name, step.Grant)
	if err != nil {
		return err
	}
	err = w.perform(ctx, step, env)
	switch step.Effect.(type) {
	case *effect.Read, *effect.Fingerprint, *effect.Snapshots, *effect.Diff:
	case *effect.Derive:
		err = cmp.Or(err, keep(ctx, env.Machine))
	default:
		err = cmp.Or(err, keepWork(ctx, env))
	}
	return err
}

// keepWork is keep after work in env. A role's own folder outlasts its machine.
func keepWork(ctx context.Context, env *environment.Environment) error {
	if !env.Derived {
		return nil
	}
	return keep(ctx, env.Machine)
}

func (w *world) perform(ctx context.Context, step effect.Step, env *environment.Environment) (err error) {
	var text string
	switch e := step.Effect.(type) {
	case *effect.Exec:
		err = w.exec(ctx, step.ID, env, e)
	case *effect.Read:
		text, err = env.Read(e.Path)
		e.Result = effect.Bytes(w.Mask(text))
	case *effect.Write:
		err = env.Write(e.Path, e.Content)
	case *effect.Fingerprint:
		e.Result, err = env.Fingerprint(ctx)
	case *effect.Derive:
		err = w.derive(ctx, step, env, e)
	case *effect.Snapshot:
		text, err = env.Snapshot(ctx, e.Name)
		e.Result = effect.Bytes(text)
	case *effect.Snapshots:
		var refs []string
		refs, err = env.Snapshots(ctx)
		e.Result = w.maskAll(refs)
	case *effect.Rewind:
		err = env.Rewind(ctx, e.Ref, w.memo(step))
	case *effect.Diff:
		text, err = env.Diff(ctx, e.Since)
		e.Result = effect.Bytes(w.Mask(text))
	case *effect.Apply:
		err = w.apply(ctx, step, env, e)
	}
	return err
}

func (w *world) maskAll(texts []string) []effect.Bytes {
	masked := make([]effect.Bytes, len(texts))
	for i, text := range texts {
		masked[i] = effect.Bytes(w.Mask(text))
	}
	return masked
}

func (w *world) apply(ctx context.Context, step effect.Step, target *environment.Environment, e *effect.Apply) error {
	source, err := w.envs.get(ctx, e.Source, e.SourceGrant)
	if err != nil {
		return err
	}
	applied, err := target.Apply(ctx, source, e.Mark, w.memo(step))
	e.Result = effect.ApplyResult{Files: w.maskAll(applied.Files), Conflicts: w.maskAll(applied.Conflicts)}
	return err
}

func (w *world) derive(ctx context.Context, step effect.Step, parent *environment.Environment, e *effect.Derive) (err error) {
	var derived *environment.Environment
	var root string
	switch e.Kind {
	case effect.Subdir:
		derived, err = parent.Subdir(e.Path)
	case effect.Worktree:
		derived, root, err = parent.Worktree(ctx, environment.Worktree{Ref: e.Ref, Dir: e.Path, Copy: e.Copy}, w.memo(step))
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
	case *effect.Remove:
		w.envs.drop(w.envs.place(e.Env).in)
	case *effect.Leave:
		if e.How == event.HowDone {
			w.envs.drop(w.envs.release(step.Call)...)
		}
	}
}

// tidy removes folders whose work is done. A failure to do so does not undo that work.
func (w *world) tidy(ctx context.Context, folders []*folder) {
	if err := w.envs.removeAll(context.WithoutCancel(ctx), folders); err != nil {
		w.stream.note(w.Mask(err.Error()))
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
		if far, isFar := kept[0].parent.Machine.(*outpost.Outpost); isFar && far.Contained() {
			where = path.Join(w.envs.site.run.envStore, "mirrors")
		}
		w.stream.note(fmt.Sprintf("clones and scratch folders are kept for --resume: %d, in %s", len(kept), where))
	}
	w.envs.drop(kept...)
	if err := w.envs.close(ctx, how == event.HowDone); err != nil {
		w.stream.note(w.Mask(err.Error()))
	}
}
