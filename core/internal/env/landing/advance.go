package landing

import (
	"context"
	"fmt"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/sdk/plugin/failure"
)

// Advance makes sure that a local branch has a commit, given by its full hash, and returns that branch. It makes
// the named branch, or moves it forward. If that one has other work, is checked out or is being rebased, it uses NAME-HASH instead.
func Advance(ctx context.Context, e *environment.Environment, name, commit string) (kept string, err error) {
	err = git.With(ctx, e, "keep a commit on a branch of", func(r *git.Repo) error {
		found, err := r.LookUp(ctx, commit+"^{commit}")
		if err != nil {
			return err
		}
		if found != commit {
			return failure.New(failure.NotFound, "%.200q is not the full hash of a commit there; give one from branch().commit(), or from git rev-parse in a worktree", commit)
		}
		for _, kept = range []string{name, fmt.Sprintf("%s-%.12s", name, commit)} {
			if done, err := advance(ctx, r, git.BranchRefs+kept, commit); done || err != nil {
				return err
			}
		}
		return failure.New(failure.Conflict, "the branches %s and %s both have other work; rename one of them", name, kept)
	})
	return kept, err
}

// advance reports whether ref has the commit, after moving it there if that loses nothing.
func advance(ctx context.Context, r *git.Repo, ref, commit string) (done bool, err error) {
	tip, err := r.LookUp(ctx, ref)
	if err != nil || tip == commit {
		return tip == commit, err
	}
	if tip != "" {
		shared, err := r.Line(ctx, "merge-base", tip, commit)
		if err != nil && environment.ExitStatus(err) != 1 { // git exits with 1 if they share no commit
			return false, err
		}
		if shared != tip {
			return shared == commit, nil
		}
		if free, err := isFree(ctx, r, ref); !free {
			return false, err
		}
	}
	if err := r.UnlockRef(ctx, ref, commit); err != nil {
		return false, err
	}
	return true, r.MoveRef(ctx, "hmz: publish", ref, commit, tip)
}

// isFree reports whether no worktree has ref checked out or is rebasing it.
func isFree(ctx context.Context, r *git.Repo, ref string) (bool, error) {
	dirs, err := r.WorktreesOn(ctx, ref)
	if failure.KindOf(err) == failure.Conflict {
		return false, nil
	}
	return err == nil && len(dirs) == 0, err
}
