package landing

import (
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// A Branch is where a run's commits land, as it was when the run began.
type Branch struct {
	Ref      string // HEAD in a detached clone or worktree
	Start    string
	Subjects []string // of the latest commits, newest first
	Dirty    bool     // the checkout has uncommitted changes
	Hooked   bool     // the repository has a pre-commit hook
	Hooks    string   // the folder of hooks, relative to the environment
	Ignored  []string // the files that git ignores, from the top; a whole folder ends in a slash
}

// Begin describes the branch that e is on. It refuses a repository in which no commit could land.
func Begin(ctx context.Context, e *environment.Environment) (branch Branch, err error) {
	err = git.With(ctx, e, "land commits in", func(r *git.Repo) error {
		for _, check := range []func(context.Context, *git.Repo) error{checkAtRest, CheckCommitter, checkFilters} {
			if err := check(ctx, r); err != nil {
				return err
			}
		}
		if branch.Start, err = r.LookUp(ctx, "HEAD"); err != nil {
			return err
		}
		if branch.Start == "" {
			return errors.New("the repository has no commit yet; make one with git commit")
		}
		if branch.Ref, err = r.Line(ctx, "rev-parse", "--symbolic-full-name", "HEAD"); err != nil {
			return err
		}
		if branch.Ref == "HEAD" && !e.Derived {
			return errors.New("HEAD is detached, so the commits would be on no branch; make one with git switch -c NAME")
		}
		if branch.Subjects, err = r.List(ctx, "log", "-z", "-10", "--no-merges", "--format=%<(100,trunc)%s", "HEAD", "--"); err != nil {
			return err
		}
		for i, subject := range branch.Subjects {
			branch.Subjects[i] = strings.TrimSpace(subject)
		}
		status, err := r.Line(ctx, "status", "--porcelain")
		if err != nil {
			return err
		}
		branch.Dirty = status != ""
		hooks, err := hooksFolder(ctx, r)
		if err != nil {
			return err
		}
		branch.Hooked, _ = e.Has(hooks, "pre-commit")                     // the folder may be missing
		branch.Hooks, _ = filepath.Rel(path.Join(r.Dir, r.Prefix), hooks) // it cannot fail for two absolute paths
		branch.Ignored, err = r.List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
		return err
	})
	return branch, err
}

// Tip returns the commit that a branch is at now, and whether e has that branch checked out.
func Tip(ctx context.Context, e *environment.Environment, ref string) (commit string, checkedOut bool, err error) {
	var tip git.Tip
	err = git.With(ctx, e, "land commits in", func(r *git.Repo) error {
		tip, err = r.Tip(ctx, ref)
		return err
	})
	return tip.Commit, tip.IsOwn, err
}

// Head returns the name of the branch that e has checked out, or "" if HEAD is detached.
func Head(ctx context.Context, e *environment.Environment) (name string, err error) {
	err = git.With(ctx, e, "find the branch of", func(r *git.Repo) error {
		name, err = r.Head(ctx)
		return err
	})
	return strings.TrimPrefix(name, git.BranchRefs), err
}

// Keep points the branch called name at a commit, so that work which did not land is not lost.
func Keep(ctx context.Context, e *environment.Environment, name, commit string) error {
	return git.With(ctx, e, "make a branch in", func(r *git.Repo) error { return KeepIn(ctx, r, name, commit) })
}

// KeepIn is [Keep] in a repository that the caller has locked.
func KeepIn(ctx context.Context, r *git.Repo, name, commit string) error {
	ref := git.BranchRefs + name
	existing, err := r.LookUp(ctx, ref)
	if err != nil || existing == commit {
		return err
	}
	if err := r.UnlockRef(ctx, ref, commit); err != nil {
		return err
	}
	return r.Run(ctx, "update-ref", "-m", "hmz: keep", "--", ref, commit, "") // the empty old value refuses an existing branch
}

// Drop deletes a branch that Keep made, unless the user has moved it or checked it out.
func Drop(ctx context.Context, e *environment.Environment, name, commit string) error {
	return git.With(ctx, e, "delete a branch of", func(r *git.Repo) error {
		ref := git.BranchRefs + name
		existing, err := r.LookUp(ctx, ref)
		if err != nil || existing != commit {
			return err
		}
		checkout, err := r.CheckoutOf(ctx, ref)
		if err != nil || checkout != nil {
			return err
		}
		return r.Run(context.WithoutCancel(ctx), "update-ref", "-d", ref, commit)
	})
}

// BranchesUnder returns the repository's branches whose names begin with folder and a slash.
func BranchesUnder(ctx context.Context, e *environment.Environment, folder string) ([]string, error) {
	r, err := git.OpenInert(ctx, e)
	if err != nil {
		return nil, err
	}
	names, err := r.Line(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+folder+"/")
	return strings.Fields(names), err
}

// landingLock is the file in a git folder that a run locks while it lands commits from there.
const landingLock = "hmz-landing"

// Holds keep other runs from landing commits from the checkouts that one run uses.
// The zero value holds none. It is safe for concurrent use.
type Holds struct {
	mu   sync.Mutex
	held map[checkout]hold
}

// A checkout identifies one worktree of a repository.
type checkout struct {
	on     machine.Machine
	gitDir string
}

type hold struct {
	dir  machine.Dir
	lock io.Closer
}

// Take holds the checkout that e lies in, unless it is held already.
func (h *Holds) Take(ctx context.Context, e *environment.Environment) error {
	r, err := git.Open(ctx, e)
	if err != nil {
		return e.Cannot("land commits in", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	key := checkout{e.Machine, r.GitDir}
	if _, isHeld := h.held[key]; isHeld {
		return nil
	}
	dir, err := e.Machine.OpenDir(r.GitDir)
	if err != nil {
		return err
	}
	lock, err := dir.Lock(landingLock)
	if err != nil {
		dir.Close()
		if errors.Is(err, machine.ErrLocked) {
			return failure.New(failure.Contended, "another run is adding commits in %s; wait for it to end, or stop it (hmz epic list names it)", r.Dir)
		}
		return e.Cannot("land commits in", err)
	}
	if h.held == nil {
		h.held = map[checkout]hold{}
	}
	h.held[key] = hold{dir, lock}
	return nil
}

// Release lets go of every checkout.
func (h *Holds) Release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, held := range h.held {
		_ = held.dir.RemoveAll(landingLock) // a lock file that stays blocks nobody
		held.lock.Close()
		held.dir.Close()
	}
	h.held = nil
}
