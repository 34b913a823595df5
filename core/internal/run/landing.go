package run

import (
	"context"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
)

// epicTrailer ends each commit's message, with the first epic of a chain of resumes.
const epicTrailer = "Hmz-Epic: "

// landing carries out an [effect.Landing] in env.
func (w *world) landing(ctx context.Context, step effect.Step, env *environment.Environment) (err error) {
	switch e := step.Effect.(type) {
	case *effect.Branch:
		err = w.branch(ctx, env, e)
	case *effect.Tip:
		e.Result.Commit, e.Result.CheckedOut, err = env.Tip(ctx, string(e.Ref))
	case *effect.Head:
		var name string
		name, err = env.Head(ctx)
		e.Result = effect.Bytes(name)
	case *effect.CommitAll:
		e.Result, err = env.CommitAll(ctx, w.stream.masker.Keys(e.Message))
	case *effect.Commit:
		err = w.commit(ctx, env, e)
	case *effect.Land:
		err = w.land(ctx, step, env, e)
	case *effect.Keep:
		if e.Drop {
			return env.Drop(ctx, e.Name, e.Commit)
		}
		err = env.Keep(ctx, e.Name, e.Commit)
	case *effect.Pick:
		var conflicts []string
		conflicts, err = env.Pick(ctx, e.Commit)
		e.Result = bytesOf(conflicts)
	case *effect.Baseline:
		e.Result, err = env.Baseline(ctx, e.To)
	case *effect.Changes:
		err = w.changes(ctx, env, e)
	case *effect.Restore:
		err = env.Restore(ctx, e.Paths)
	case *effect.Patch:
		e.Result, err = env.Patch(e.Path, e.Edits.Apply)
	case *effect.Ignored:
		err = w.ignored(ctx, env, e)
	case *effect.Borrow:
		err = w.borrow(ctx, env, e)
	}
	return err
}

func (w *world) branch(ctx context.Context, env *environment.Environment, e *effect.Branch) error {
	if err := w.branches.holds.Take(ctx, env); err != nil {
		return err
	}
	branch, err := env.Branch(ctx)
	if err != nil {
		return err
	}
	e.Result = effect.BranchResult{
		Ref: effect.Bytes(branch.Ref), Start: branch.Start, Epic: w.lineage, Hooks: effect.Bytes(branch.Hooks),
		Subjects: bytesOf(branch.Subjects), Dirty: branch.Dirty, Hooked: branch.Hooked, Ignored: bytesOf(branch.Ignored),
	}
	signing, err := env.Signing(ctx)
	switch {
	case err != nil:
		return err
	case w.branches.maySign && signing.Wanted():
		e.Result.Signs = true
		return env.TrySigning(ctx)
	case w.branches.maySign:
		w.stream.note("the commits will be unsigned, since git has neither commit.gpgSign nor user.signingKey")
	case signing.Always:
		w.stream.note("the commits will be unsigned; to have git sign them outside the fence, add --allow sign")
	}
	return nil
}

func (w *world) commit(ctx context.Context, env *environment.Environment, e *effect.Commit) error {
	worktree, err := w.envs.get(ctx, e.Source, e.SourceGrant)
	if err != nil {
		return err
	}
	draft := environment.Draft{Base: e.Base, Message: w.stream.masker.Keys(e.Message), Trailer: epicTrailer + w.lineage, Hooks: e.Hooks, Timeout: e.Timeout}
	for _, name := range e.Ignored {
		draft.Ignored = append(draft.Ignored, string(name))
	}
	made, err := env.Commit(ctx, worktree, draft)
	e.Result = effect.CommitResult{Commit: made.Commit, Refusal: effect.Bytes(made.Refusal), Hook: made.Hook}
	if err != nil {
		return err
	}
	return keepWork(ctx, worktree)
}

func (w *world) land(ctx context.Context, step effect.Step, env *environment.Environment, e *effect.Land) (err error) {
	landing := environment.Landing{Ref: string(e.Ref), Commit: e.Commit, Spare: e.Spare}
	if w.branches.maySign {
		signing, err := env.Signing(ctx)
		if err != nil {
			return err
		}
		landing.Sign = signing.Wanted()
	}
	e.Result.Commit, err = env.Land(ctx, landing, w.memo(step))
	return err
}

func (w *world) changes(ctx context.Context, env *environment.Environment, e *effect.Changes) error {
	words := map[string]string{"A": "added", "D": "deleted", "M": "modified", "T": "modified"}
	changes, err := env.Changes(ctx, e.Since)
	e.Result = nil
	for _, change := range changes {
		e.Result = append(e.Result, effect.Change{Path: effect.Bytes(change.Path), How: words[change.Status]})
	}
	return err
}

func (w *world) ignored(ctx context.Context, env *environment.Environment, e *effect.Ignored) error {
	original, err := w.envs.get(ctx, e.Source, e.SourceGrant)
	if err != nil {
		return err
	}
	ignored, err := env.Ignored(ctx, original)
	e.Result = effect.IgnoredResult{New: bytesOf(ignored.New), Modified: bytesOf(ignored.Modified), Dependencies: bytesOf(ignored.Dependencies)}
	return err
}

func (w *world) borrow(ctx context.Context, env *environment.Environment, e *effect.Borrow) error {
	source, err := w.envs.get(ctx, e.Source, e.SourceGrant)
	if err != nil {
		return err
	}
	return env.Borrow(ctx, source, e.Paths)
}
