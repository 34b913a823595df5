package execute

import (
	"context"
	"sync"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// A lander carries out each [effect.Landing], and keeps other runs from the checkouts that this run lands commits on.
type lander struct {
	plan    *plan.Plan
	stream  *stream.Stream
	envs    *envs.Table
	maySign bool // the user has allowed it
	holds   landing.Holds

	mu       sync.Mutex
	signed   bool                       // the resumed run signed its commits
	recalled map[effect.Env]grant.Grant // the checkouts that the resumed run held, and this one does not yet
}

// recall follows a replayed step that began a branch.
func (l *lander) recall(step effect.Step, e *effect.Branch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recalled[e.Env] = step.Grant
	l.signed = l.signed || e.Result.Signs
}

// holdRecalled takes the resumed run's checkouts. It comes before every live step,
// so that this run pays for no turn while another run has its checkout.
func (l *lander) holdRecalled(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.signed && !l.maySign {
		return failure.New(failure.Denied, "this run signs its commits, so its resume needs --allow sign too")
	}
	for name, g := range l.recalled {
		if !l.envs.IsRemoved(name) {
			env, err := l.envs.Get(ctx, name, g)
			if err != nil {
				return err
			}
			if err := l.holds.Take(ctx, env); err != nil {
				return err
			}
		}
		delete(l.recalled, name)
	}
	return nil
}

func (l *lander) perform(ctx context.Context, step effect.Step, env, source *environment.Environment, memo memo) (err error) {
	if err := l.plan.CheckLanding(step.Effect); err != nil {
		return err
	}
	switch e := step.Effect.(type) {
	case *effect.Branch:
		return l.branch(ctx, env, e)
	case *effect.Tip:
		e.Result.Commit, e.Result.CheckedOut, err = landing.Tip(ctx, env, l.refIn(env, e.Ref))
	case *effect.Head:
		var name string
		name, err = landing.Head(ctx, env)
		if own := l.envs.BranchAt(env); own != nil && name == "" {
			name = own.Branch.Name
		}
		e.Result = effect.Bytes(name)
	case *effect.CommitAll:
		e.Result, err = workcopy.CommitAll(ctx, env, l.plan.Masker.Keys(e.Message))
	case *effect.Commit:
		return l.commit(ctx, env, source, e)
	case *effect.Land:
		return l.land(ctx, env, e, memo)
	case *effect.Keep:
		if e.Drop {
			return landing.Drop(ctx, env, e.Name, e.Commit)
		}
		return landing.Keep(ctx, env, e.Name, e.Commit)
	case *effect.Pick:
		var conflicts []string
		conflicts, err = landing.Pick(ctx, env, e.Commit, e.Onto)
		e.Result = bytesOf(conflicts)
	case *effect.Baseline:
		e.Result, err = workcopy.Baseline(ctx, env, e.To)
	case *effect.Changes:
		return listChanges(ctx, env, e)
	case *effect.Restore:
		return workcopy.Restore(ctx, env, e.Paths)
	case *effect.Patch:
		e.Result, err = env.Patch(e.Path, e.Edits.Apply)
	case *effect.Ignored:
		ignored, err := unsaved.ListIgnored(ctx, env, source)
		e.Result = effect.IgnoredResult{New: bytesOf(ignored.New), Modified: bytesOf(ignored.Modified), Dependencies: bytesOf(ignored.Dependencies)}
		return err
	case *effect.Borrow:
		return workcopy.Borrow(ctx, env, source, e.Paths)
	}
	return err
}

// refIn returns the ref that git knows a flow's branch by in env. In the copy of the run's own
// branch that is HEAD, which is detached.
func (l *lander) refIn(env *environment.Environment, ref effect.Bytes) string {
	if own := l.envs.BranchAt(env); own != nil && string(ref) == git.BranchRefs+own.Branch.Name {
		return "HEAD"
	}
	return string(ref)
}

func (l *lander) branch(ctx context.Context, env *environment.Environment, e *effect.Branch) error {
	if err := l.holds.Take(ctx, env); err != nil {
		return err
	}
	branch, err := landing.Begin(ctx, env)
	if err != nil {
		return err
	}
	if own := l.envs.BranchAt(env); own != nil {
		if branch.Ref != "HEAD" {
			return failure.New(failure.Conflict, "the run's copy has been switched to %s, where it must not land commits; run git switch --detach in %s", branch.Ref, env.Dir)
		}
		branch.Ref = git.BranchRefs + own.Branch.Name
	}
	e.Result = effect.BranchResult{
		Ref: effect.Bytes(branch.Ref), Start: branch.Start, Epic: l.plan.Lineage, Hooks: effect.Bytes(branch.Hooks),
		Subjects: bytesOf(branch.Subjects), Dirty: branch.Dirty, Hooked: branch.Hooked, Ignored: bytesOf(branch.Ignored),
	}
	signing, err := landing.ReadSigning(ctx, env)
	switch {
	case err != nil:
		return err
	case l.maySign && signing.Wanted():
		e.Result.Signs = true
		return landing.TrySigning(ctx, env)
	case l.maySign:
		l.stream.Note("the commits will be unsigned, since git has neither commit.gpgSign nor user.signingKey")
	case signing.Always:
		l.stream.Note("the commits will be unsigned; to have git sign them outside the fence, add --allow sign")
	}
	return nil
}

func (l *lander) commit(ctx context.Context, env, worktree *environment.Environment, e *effect.Commit) error {
	draft := landing.Draft{Base: e.Base, Message: l.plan.Masker.Keys(e.Message), Trailer: landing.EpicTrailer + l.plan.Lineage, Hooks: e.Hooks, Timeout: e.Timeout}
	for _, name := range e.Ignored {
		draft.Ignored = append(draft.Ignored, string(name))
	}
	made, err := landing.Commit(ctx, env, worktree, draft)
	e.Result = effect.CommitResult{Commit: made.Commit, Refusal: effect.Bytes(made.Refusal), Hook: made.Hook}
	if err != nil {
		return err
	}
	return l.envs.BackUp(ctx, e.Source)
}

func (l *lander) land(ctx context.Context, env *environment.Environment, e *effect.Land, memo memo) (err error) {
	request := landing.Request{Ref: l.refIn(env, e.Ref), Commit: e.Commit, Spare: e.Spare}
	if l.maySign {
		signing, err := landing.ReadSigning(ctx, env)
		if err != nil {
			return err
		}
		request.Sign = signing.Wanted()
	}
	e.Result.Commit, err = landing.Land(ctx, env, request, memo)
	if own := l.envs.BranchAt(env); own != nil && err == nil {
		_ = own.Follow(context.WithoutCancel(ctx)) // the commit has landed, and the run's end tries again
	}
	return err
}

func listChanges(ctx context.Context, env *environment.Environment, e *effect.Changes) error {
	changes, err := diff.List(ctx, env, e.Since)
	e.Result = nil
	for _, change := range changes {
		listed := effect.Change{Path: effect.Bytes(change.Path)}
		switch change.Status {
		case "A":
			listed.How = "added"
		case "D":
			listed.How = "deleted"
		case "M", "T":
			listed.How = "modified"
		}
		e.Result = append(e.Result, listed)
	}
	return err
}
