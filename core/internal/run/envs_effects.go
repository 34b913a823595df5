package run

import (
	"cmp"
	"context"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/remote"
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
	case *effect.Read, *effect.Fingerprint, *effect.Snapshots, *effect.Diff, *effect.Changes, *effect.Ignored, *effect.Tip:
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
		learnFile(w.stream.masker, e.Path, text)
		e.Result = effect.Bytes(text)
	case *effect.Write:
		learnFile(w.stream.masker, e.Path, e.Content)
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
		e.Result = bytesOf(refs)
	case *effect.Rewind:
		err = env.Rewind(ctx, e.Ref, w.memo(step), w.stream.note)
	case *effect.Diff:
		text, err = env.Diff(ctx, e.Since)
		w.stream.masker.LearnPatch(text)
		e.Result = effect.Bytes(text)
	case *effect.Apply:
		err = w.apply(ctx, step, env, e)
	case effect.Landing:
		err = w.landing(ctx, step, env)
	}
	return err
}

func bytesOf(texts []string) []effect.Bytes {
	all := make([]effect.Bytes, len(texts))
	for i, text := range texts {
		all[i] = effect.Bytes(text)
	}
	return all
}

func (w *world) apply(ctx context.Context, step effect.Step, target *environment.Environment, e *effect.Apply) error {
	source, err := w.envs.get(ctx, e.Source, e.SourceGrant)
	if err != nil {
		return err
	}
	applied, err := target.Apply(ctx, source, e.Mark, w.memo(step))
	e.Result = effect.ApplyResult{Files: bytesOf(applied.Files), Conflicts: bytesOf(applied.Conflicts)}
	return err
}

// keep brings back what would be lost with a machine.
func keep(ctx context.Context, on machine.Machine) error {
	if far, isFar := on.(*remote.Outpost); isFar {
		return far.Keep(ctx)
	}
	return nil
}

// drops counts the lost links of the machines that an effect works on.
func (t *envTable) drops(step effect.Step, name effect.Env) (count int) {
	names := []effect.Env{name, effect.Env(step.ID + " host")}
	switch e := step.Effect.(type) {
	case *effect.Apply:
		names = append(names, e.Source)
	case *effect.Derive:
		names = append(names, e.Source)
	}
	for _, name := range names {
		if p := t.place(name); p.of != nil && p.Machine != nil {
			count += p.Machine.(machine.Remote).Drops()
		}
	}
	return count
}
