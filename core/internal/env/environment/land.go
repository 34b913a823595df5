package environment

import (
	"context"
	"errors"
	"path"
	"slices"

	"hmz.local/sdk/plugin/failure"
)

// A Landing is a commit to put at the tip of a branch.
type Landing struct {
	Ref, Commit string
	// Spare are files, from the environment, where a conflict with the user's
	// uncommitted changes leaves their version in place, rather than stop the landing.
	Spare []string
	Sign  bool // the user allows signing, outside the fence
}

// A landingPlan is what outlives a crash.
type landingPlan struct {
	Commit   string       `json:"commit"`
	Parent   string       `json:"parent"`
	Checkout []byte       `json:"checkout,omitempty"` // where Transfer is, unless that is the environment's own
	Transfer transferPlan `json:"transfer,omitzero"`
}

// A lander carries out one landing.
type lander struct {
	Landing
	r      *repository
	plan   landingPlan
	memo   Memo
	landed string // the commit, once it is on the branch
}

// Land moves a branch on to a commit, and brings the checkout that has the branch, if
// any, up to date. Files go first, then the index, then the ref: until the ref has
// moved, whatever was written can be taken back. It returns the commit that landed,
// which signing changes, or "" if the branch is no longer at the commit's parent.
func (e *Environment) Land(ctx context.Context, landing Landing, memo Memo) (landed string, err error) {
	l := &lander{Landing: landing, memo: memo}
	err = e.inRepository(ctx, "land a commit in", func(r *repository) error {
		l.r = r
		prepare := l.makePlan
		if memo.Recall(&l.plan) {
			prepare = l.unlock
		}
		if err := prepare(ctx); err != nil {
			return err
		}
		for range mostPasses {
			ended, err := l.advance(ctx)
			if ended || err != nil {
				return err
			}
		}
		return errChanged
	})
	if failure.KindOf(err) == failure.Conflict {
		return "", errors.Unwrap(err) // which says all that the user needs
	}
	return l.landed, err
}

func (l *lander) makePlan(ctx context.Context) (err error) {
	if l.plan.Commit, err = l.r.commit(ctx, l.Commit); err != nil {
		return err
	}
	if l.plan.Parent, err = l.r.commit(ctx, l.plan.Commit+"^"); err != nil {
		return err
	}
	if err := l.r.checkSpared(ctx, l.plan.Parent, l.plan.Commit); err != nil {
		return err
	}
	if l.Sign {
		if l.plan.Commit, err = l.r.signed(ctx, l.plan.Commit); err != nil {
			return err
		}
	}
	if err := l.r.syncObjects(ctx, l.plan.Parent, l.plan.Commit); err != nil {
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
		return l.r.unlockRef(ctx, l.Ref, l.plan.Commit)
	}
	if err := t.r.unlockRef(ctx, l.Ref, l.plan.Commit); err != nil {
		return err
	}
	return t.r.shell(ctx, unlockScript, t.r.gitDir, t.plan.Token)
}

// begun returns the transfer that is under way, or nil.
func (l *lander) begun(ctx context.Context) (t *transfer, err error) {
	dir := string(l.plan.Checkout)
	if l.plan.Transfer.Token == "" || dir != "" && !l.r.env.Exists(dir) {
		return nil, nil //nolint:nilnil // none has begun, or its worktree was removed
	}
	t = &transfer{r: l.r, plan: &l.plan.Transfer, save: l.save}
	if dir != "" {
		t.r, err = l.r.sibling(ctx, dir)
	}
	return t, err
}

// advance looks at how things stand, and takes the next step. The user may switch
// branch or commit at any moment, so the landing has ended only when a look finds
// nothing left to do.
func (l *lander) advance(ctx context.Context) (ended bool, err error) {
	tip, err := l.r.tip(ctx, l.Ref)
	if err != nil {
		return false, err
	}
	onBranch, err := l.contains(ctx, tip)
	if err != nil {
		return false, err
	}
	if onBranch {
		ctx = context.WithoutCancel(ctx)
		l.landed = l.plan.Commit
	}
	checkout, err := l.r.checkoutOf(ctx, l.Ref)
	if err != nil && !onBranch {
		return false, err
	}
	t, err := l.begun(ctx)
	if err != nil {
		return false, err
	}
	overtaken := !onBranch && tip != l.plan.Parent
	if t != nil && (overtaken || checkout == nil || checkout.dir != t.r.dir) {
		if err := t.takeBack(ctx, pass{index: true}); err != nil {
			return false, unfinished(err)
		}
		l.plan.Transfer, t = transferPlan{}, nil
	}
	switch {
	case overtaken:
		return true, nil
	case onBranch && t != nil:
		return true, t.tidy(ctx)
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
	err := l.r.run(ctx, "merge-base", "--is-ancestor", l.plan.Commit, tip)
	if statusOf(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// moveRef lands the commit on a branch that is not checked out.
func (l *lander) moveRef(ctx context.Context) error {
	if err := l.r.awaitLocks(ctx, l.r.refLock(l.Ref)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	err := l.r.moveRef(ctx, "hmz: land", l.Ref, l.plan.Commit, l.plan.Parent)
	if err == nil || l.hasMoved(ctx) {
		return nil
	}
	return err
}

func (l *lander) hasMoved(ctx context.Context) bool {
	tip, err := l.r.lookUp(ctx, l.Ref)
	return err == nil && tip != l.plan.Parent
}

// update brings a checkout's files and index to the commit, and then the branch.
// The branch is there already if the user switched to it just as it moved.
func (l *lander) update(ctx context.Context, checkout *repository, onBranch bool) error {
	if l.plan.Transfer.Token == "" {
		l.plan.Transfer, l.plan.Checkout = newTransferPlan(l.plan.Parent, l.plan.Commit), nil
		if checkout != l.r {
			l.plan.Checkout = []byte(checkout.dir)
		}
	}
	t := &transfer{r: checkout, plan: &l.plan.Transfer, save: l.save}
	t.plan.Done = false // the user may have reset the branch since
	how := pass{index: true, head: l.plan.Parent + "\n" + l.Ref, ref: l.Ref, yields: l.spares}
	if onBranch {
		how = pass{index: true, yields: func(string) bool { return true }}
	}
	err := errors.Join(checkout.checkAtRest(ctx), checkout.awaitLocks(ctx, checkout.refLock(l.Ref), "HEAD.lock"))
	if err != nil {
		return t.abandon(ctx, how, err)
	}
	err = t.carryOut(ctx, how)
	if statusOf(err) == statusMoved || statusOf(err) != 0 && l.hasMoved(ctx) {
		l.plan.Transfer = transferPlan{} // it has been taken back
		return nil
	}
	return err
}

func (l *lander) spares(name string) bool {
	return slices.ContainsFunc(l.Spare, func(spared string) bool { return path.Join(l.r.prefix, spared) == name })
}

// checkSpared refuses a change to the folder that hmz never writes.
func (r *repository) checkSpared(ctx context.Context, before, after string) error {
	names, err := r.list(ctx, "diff-tree", "-r", "-z", "--name-only", before, after, "--", spared)
	if len(names) > 0 {
		return failure.New(failure.Denied, "it changes .hmz/, which hmz never merges: %s", some(names))
	}
	return err
}
