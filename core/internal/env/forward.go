// Package env points the old methods of an environment at the packages that they have moved to.
package env

import (
	"context"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/env/verify"
	"hmz.local/core/internal/env/workcopy"
)

func init() {
	m := &environment.Moved
	m.NewHolds = func() environment.MovedHolds { return new(landing.Holds) }
	m.Apply = func(ctx context.Context, e *environment.Environment, source *environment.Environment, mark bool, memo environment.Memo) (environment.Applied, error) {
		r, err := landing.Apply(ctx, e, source, mark, memo)
		return environment.Applied(r), err
	}
	m.Branch = func(ctx context.Context, e *environment.Environment) (environment.Branch, error) {
		r, err := landing.Begin(ctx, e)
		return environment.Branch(r), err
	}
	m.Tip = landing.Tip
	m.Head = landing.Head
	m.Keep = landing.Keep
	m.Drop = landing.Drop
	m.BranchesUnder = landing.BranchesUnder
	m.Commit = func(ctx context.Context, e *environment.Environment, worktree *environment.Environment, draft environment.Draft) (environment.Committed, error) {
		r, err := landing.Commit(ctx, e, worktree, landing.Draft(draft))
		return environment.Committed(r), err
	}
	m.Land = func(ctx context.Context, e *environment.Environment, request environment.Landing, memo environment.Memo) (string, error) {
		return landing.Land(ctx, e, landing.Request(request), memo)
	}
	m.Pick = landing.Pick
	m.Signing = func(ctx context.Context, e *environment.Environment) (environment.Signing, error) {
		r, err := landing.ReadSigning(ctx, e)
		return environment.Signing{Always: r.Always, HasKey: r.HasKey}, err
	}
	m.TrySigning = landing.TrySigning
	m.Baseline = workcopy.Baseline
	m.Restore = workcopy.Restore
	m.Clone = workcopy.Clone
	m.Scratch = workcopy.Scratch
	m.Hold = workcopy.Hold
	m.Empty = workcopy.Empty
	m.Destroy = workcopy.Destroy
	m.SetAside = workcopy.SetAside
	m.CommitAll = workcopy.CommitAll
	m.Borrow = workcopy.Borrow
	m.Instance = workcopy.Instance
	m.Worktree = func(ctx context.Context, e *environment.Environment, spec environment.Worktree, memo environment.Memo) (*environment.Environment, string, error) {
		return workcopy.Worktree(ctx, e, workcopy.WorktreeSpec(spec), memo)
	}
	m.RemoveWorktree = workcopy.RemoveWorktree
	m.RepairWorktrees = workcopy.RepairWorktrees
	m.Diff = diff.Patch
	m.Changes = func(ctx context.Context, e *environment.Environment, since string) ([]environment.Change, error) {
		r, err := diff.List(ctx, e, since)
		var list []environment.Change
		for _, c := range r {
			list = append(list, environment.Change(c))
		}
		return list, err
	}
	m.Fingerprint = diff.Fingerprint
	m.Track = func(ctx context.Context, e *environment.Environment) (*environment.Tracker, error) {
		r, err := diff.NewTracker(ctx, e)
		if r == nil {
			return nil, err
		}
		return &environment.Tracker{MovedTracker: r}, err
	}
	m.Snapshot = snapshot.Take
	m.Snapshots = snapshot.List
	m.Rewind = snapshot.Rewind
	m.Ignored = func(ctx context.Context, e *environment.Environment, original *environment.Environment) (environment.Ignored, error) {
		r, err := unsaved.ListIgnored(ctx, e, original)
		return environment.Ignored(r), err
	}
	m.Salvage = unsaved.Save
	m.Verify = func(ctx context.Context, e *environment.Environment, trial environment.Trial) (environment.Output, error) {
		return verify.Run(ctx, e, verify.Trial(trial))
	}
	m.Shows = git.Shows
}
