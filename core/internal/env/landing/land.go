// Package landing brings work from a copy into the user's repository: as changes to the
// files ([Apply]), or as a commit ([Commit]) that then goes on a branch ([Land]).
// docs/reference/landing.md describes that for users.
//
// A landing can be cut off anywhere, and a resume then gives what the unbroken run would have.
// The plan goes into the journal first. The new files are written in a folder .hmz-tmp-… at the
// top of the checkout, so a slow filter runs before anything has changed. They and the commit are
// synced, and each file is renamed into place. The index follows, and the branch moves last. The
// folders, the index and the branch are synced before the journal calls the step done.
//
// A replaced file keeps its permissions, and its owner and extended attributes as far as hmz may
// set them. If the user has switched branch, only the branch moves, and any files already written
// are taken back. If another worktree has the branch, that one is updated. hmz removes no
// index.lock but its own.
//
// Only pre-commit, prepare-commit-msg and commit-msg run. A post-commit or post-merge
// hook would act on the user's checkout, from outside the fence.
package landing

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/transfer"
	"hmz.local/sdk/plugin/failure"
)

// A Request asks for a commit to be put at the tip of a branch.
type Request struct {
	Ref, Commit string
	// Spare are files, from the environment, where a conflict with the user's
	// uncommitted changes leaves their version in place, rather than stop the landing.
	Spare []string
	Sign  bool // the user allows signing, outside the fence
}

// A landingPlan is the part of a landing that is kept in the journal, so that a resume can finish it.
type landingPlan struct {
	Commit   string        `json:"commit"`
	Parent   string        `json:"parent"`
	Checkout []byte        `json:"checkout,omitempty"` // the worktree that Transfer writes, unless that is the environment's own
	Transfer transfer.Plan `json:"transfer,omitzero"`
}

// A lander carries out one landing.
type lander struct {
	Request
	r      *git.Repo
	plan   landingPlan
	memo   environment.Memo
	landed string // the commit, once it is on the branch
}

// Land moves a branch on to a commit, and brings the checkout that has the branch, if
// any, up to date. Files go first, then the index, then the ref: until the ref has
// moved, whatever was written can be taken back. It returns the commit that landed,
// which signing changes, or "" if the branch is no longer at the commit's parent.
func Land(ctx context.Context, e *environment.Environment, landing Request, memo environment.Memo) (landed string, err error) {
	l := &lander{Request: landing, memo: memo}
	err = git.With(ctx, e, "land a commit in", func(r *git.Repo) error {
		l.r = r
		prepare := l.makePlan
		if memo.Recall(&l.plan) {
			prepare = l.unlock
		}
		if err := prepare(ctx); err != nil {
			return err
		}
		for range transfer.MostPasses {
			ended, err := l.advance(ctx)
			if ended || err != nil {
				return err
			}
		}
		return transfer.ErrChanged
	})
	if failure.KindOf(err) == failure.Conflict {
		return "", errors.Unwrap(err) // a conflict needs no "cannot land" before it
	}
	return l.landed, err
}

func (l *lander) makePlan(ctx context.Context) (err error) {
	commit, err := l.r.ReadCommit(ctx, l.Commit)
	if err != nil {
		return err
	}
	if commit.Parent == "" {
		return failure.New(failure.NotFound, "the commit %.12s has no parent, so it follows no branch", commit.ID)
	}
	l.plan.Commit, l.plan.Parent = commit.ID, commit.Parent
	if err := checkHmzDir(ctx, l.r, l.plan.Parent, l.plan.Commit); err != nil {
		return err
	}
	if l.Sign {
		if l.plan.Commit, err = signed(ctx, l.r, l.plan.Commit); err != nil {
			return err
		}
	}
	if err := l.r.SyncObjects(ctx, l.plan.Parent, l.plan.Commit); err != nil {
		return err
	}
	return l.save()
}

func (l *lander) save() error { return l.memo.Keep(&l.plan) }

// unlock removes the locks that this landing held when it was killed.
func (l *lander) unlock(ctx context.Context) error {
	t, err := l.begun(ctx)
	if err != nil {
		return err
	}
	if t == nil {
		return l.r.UnlockRef(ctx, l.Ref, l.plan.Commit)
	}
	if err := t.Repo.UnlockRef(ctx, l.Ref, l.plan.Commit); err != nil {
		return err
	}
	return t.Unlock(ctx)
}

// begun returns the transfer that is under way, or nil.
func (l *lander) begun(ctx context.Context) (t *transfer.Transfer, err error) {
	dir := string(l.plan.Checkout)
	if l.plan.Transfer.Token == "" || dir != "" && !l.r.Env.Exists(dir) {
		return nil, nil //nolint:nilnil // none has begun, or its worktree was removed
	}
	t = &transfer.Transfer{Repo: l.r, Plan: &l.plan.Transfer, Save: l.save}
	if dir != "" {
		t.Repo, err = l.r.Sibling(ctx, dir)
	}
	return t, err
}

// advance reads the state of the branch and its checkout, and takes the next step. The user may switch branch or
// commit at any moment, so the landing has ended only when there is no step left to take.
func (l *lander) advance(ctx context.Context) (ended bool, err error) {
	branch, err := l.r.Tip(ctx, l.Ref)
	if err != nil {
		return false, err
	}
	tip := branch.Commit
	onBranch, err := l.contains(ctx, tip)
	if err != nil {
		return false, err
	}
	if onBranch {
		ctx = context.WithoutCancel(ctx)
		l.landed = l.plan.Commit
	}
	checkout := l.r
	if !branch.IsOwn {
		checkout, err = l.r.CheckoutOf(ctx, l.Ref)
	}
	if err != nil && !onBranch {
		return false, err
	}
	t, err := l.begun(ctx)
	if err != nil {
		return false, err
	}
	overtaken := !onBranch && tip != l.plan.Parent
	if t != nil && (overtaken || checkout == nil || checkout.Dir != t.Repo.Dir) {
		if err := t.TakeBack(ctx, transfer.Pass{Index: true}); err != nil {
			return false, transfer.Unfinished(err)
		}
		l.plan.Transfer = transfer.Plan{}
		t = nil
	}
	switch {
	case overtaken:
		return true, nil
	case onBranch && t != nil:
		return true, t.Clean(ctx)
	case onBranch && (checkout == nil || tip != l.plan.Commit):
		return true, nil
	case checkout == nil:
		return false, l.moveRef(ctx)
	}
	return false, l.update(ctx, checkout, onBranch)
}

// contains reports whether the commit is tip, or in its history.
func (l *lander) contains(ctx context.Context, tip string) (bool, error) {
	if tip == l.plan.Commit || tip == l.plan.Parent {
		return tip == l.plan.Commit, nil
	}
	return l.r.Contains(ctx, tip, l.plan.Commit)
}

// moveRef lands the commit on a branch that is not checked out.
func (l *lander) moveRef(ctx context.Context) error {
	if err := l.r.AwaitLocks(ctx, l.r.RefLock(l.Ref)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	err := l.r.MoveRef(ctx, "hmz: land", l.Ref, l.plan.Commit, l.plan.Parent)
	if err == nil || l.hasMoved(ctx) {
		return nil
	}
	return err
}

func (l *lander) hasMoved(ctx context.Context) bool {
	tip, err := l.r.LookUp(ctx, l.Ref)
	return err == nil && tip != l.plan.Parent
}

// update brings a checkout's files and index to the commit, and then the branch.
// The branch is there already if the user switched to it just as it moved.
func (l *lander) update(ctx context.Context, checkout *git.Repo, onBranch bool) error {
	if l.plan.Transfer.Token == "" {
		l.plan.Transfer = transfer.NewPlan(l.plan.Parent, l.plan.Commit)
		l.plan.Checkout = nil
		if checkout != l.r {
			l.plan.Checkout = []byte(checkout.Dir)
		}
	}
	t := &transfer.Transfer{Repo: checkout, Plan: &l.plan.Transfer, Save: l.save}
	t.Plan.Done = false // the user may have reset the branch since
	how := transfer.Pass{Index: true, Head: l.plan.Parent + "\n" + l.Ref, Ref: l.Ref, Yields: l.spares}
	if onBranch {
		how = transfer.Pass{Index: true, Yields: func(string) bool { return true }}
	}
	err := errors.Join(checkAtRest(ctx, checkout), checkout.AwaitLocks(ctx, checkout.RefLock(l.Ref), "HEAD.lock"))
	if err != nil {
		return t.Abandon(ctx, how, err)
	}
	err = t.Finish(ctx, how)
	if environment.ExitStatus(err) == transfer.StatusMoved || environment.ExitStatus(err) != 0 && l.hasMoved(ctx) {
		l.plan.Transfer = transfer.Plan{} // it has been taken back
		return nil
	}
	return err
}

func (l *lander) spares(name string) bool {
	return slices.ContainsFunc(l.Spare, func(spared string) bool { return path.Join(l.r.Prefix, spared) == name })
}

// checkHmzDir refuses a change to .hmz, which hmz never writes.
func checkHmzDir(ctx context.Context, r *git.Repo, before, after string) error {
	changes, err := r.AllChanges(ctx, before, after)
	if err != nil {
		return err
	}
	return refuseHmzDir(git.Paths(changes))
}

// refuseHmzDir is [checkHmzDir] for the paths that have changed.
func refuseHmzDir(changed []string) error {
	names := slices.DeleteFunc(changed, func(name string) bool { return !strings.HasPrefix(name+"/", git.HmzDir+"/") })
	if len(names) > 0 {
		return failure.New(failure.Denied, "it changes .hmz/, which hmz never merges: %s", git.QuoteNames(names))
	}
	return nil
}
