package envs

import (
	"context"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/branchcopy"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
)

// checkout returns the user's own workspace, for hmz's git alone.
func (t *Table) checkout() *environment.Environment {
	return t.environment(t.Local, t.plan.Request.Workspace, t.Fencer).Under(grant.Default())
}

// holdBranch keeps other runs out of the copy of the plan's branch, if it has one. From
// here on the workspace is that copy, although it may not have been made yet.
func (t *Table) holdBranch(ctx context.Context) (err error) {
	if t.plan.Branch == nil {
		return nil
	}
	t.enterBranch()
	t.branchLock, err = workcopy.Hold(ctx, t.checkout(), t.plan.Branch.Root)
	return err
}

func (t *Table) enterBranch() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries[effect.Workspace] = entry{Environment: t.checkout().In(t.plan.Branch.Root, t.plan.Branch.Workdir)}
}

// OpenBranch readies the copy of the plan's branch. message and moved are as [branchcopy.Copy] takes them.
func (t *Table) OpenBranch(ctx context.Context, message string, moved func(epic.BranchMove) error) (*branchcopy.Copy, error) {
	opened := &branchcopy.Copy{Branch: *t.plan.Branch, Original: t.checkout(), Lineage: t.plan.Lineage, Moved: moved}
	opened.Signs = t.plan.Flow.AllowsSigning(t.plan.Allowed)
	if err := opened.Open(ctx, t.plan.BranchTip, message); err != nil {
		return nil, err
	}
	t.enterBranch() // anew, since an environment remembers that its copy had no record
	t.mu.Lock()
	defer t.mu.Unlock()
	t.branch = opened
	return opened, nil
}

// BranchAt returns the copy of the run's branch if env lies in it, and otherwise nil.
func (t *Table) BranchAt(env *environment.Environment) *branchcopy.Copy {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.branch == nil || !env.Machine.IsLocal() || env.Root != t.branch.Branch.Root {
		return nil
	}
	return t.branch
}
