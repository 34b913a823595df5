package environment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

const branchRefs = "refs/heads/"

// A Branch is where a run's commits land, as it was when the run began.
type Branch struct {
	Ref      string // HEAD in a detached clone or worktree
	Start    string
	Subjects []string // of the latest commits, newest first
	Dirty    bool     // the checkout has uncommitted changes
	Hooked   bool     // the repository has a pre-commit hook
	Hooks    string   // their folder, from the environment
	Ignored  []string // the files that git ignores, from the top; a whole folder ends in a slash
}

// Branch notes the branch that e is on. It refuses a repository where nothing could land.
func (e *Environment) Branch(ctx context.Context) (branch Branch, err error) {
	err = e.inRepository(ctx, "land commits in", func(r *repository) error {
		for _, check := range []func(context.Context) error{r.checkAtRest, r.checkVersion, r.checkIdentity, r.checkFilters} {
			if err := check(ctx); err != nil {
				return err
			}
		}
		if branch.Start, err = r.lookUp(ctx, "HEAD"); err != nil {
			return err
		}
		if branch.Start == "" {
			return errors.New("the repository has no commit yet; make one with git commit")
		}
		if branch.Ref, err = r.line(ctx, "rev-parse", "--symbolic-full-name", "HEAD"); err != nil {
			return err
		}
		if branch.Ref == "HEAD" && !e.Derived {
			return errors.New("HEAD is detached, so the commits would be on no branch; make one with git switch -c NAME")
		}
		if branch.Subjects, err = r.list(ctx, "log", "-z", "-10", "--no-merges", "--format=%<(100,trunc)%s", "HEAD", "--"); err != nil {
			return err
		}
		for i, subject := range branch.Subjects {
			branch.Subjects[i] = strings.TrimSpace(subject)
		}
		status, err := r.line(ctx, "status", "--porcelain")
		if err != nil {
			return err
		}
		branch.Dirty = status != ""
		hooks, err := r.hooksFolder(ctx)
		if err != nil {
			return err
		}
		branch.Hooked, _ = e.has(hooks, "pre-commit")                     // the folder may be missing
		branch.Hooks, _ = filepath.Rel(path.Join(r.dir, r.prefix), hooks) // it cannot fail for two absolute paths
		branch.Ignored, err = r.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
		return err
	})
	return branch, err
}

// Tip returns the commit that a branch is at now, and whether e has that branch checked out.
func (e *Environment) Tip(ctx context.Context, ref string) (tip string, checkedOut bool, err error) {
	err = e.inRepository(ctx, "land commits in", func(r *repository) error {
		tip, err = r.tip(ctx, ref)
		if err != nil {
			return err
		}
		checkedOut, err = r.isOn(ctx, ref)
		return err
	})
	return tip, checkedOut, err
}

// Head returns the name of the branch that e has checked out, or "" if HEAD is detached.
func (e *Environment) Head(ctx context.Context) (name string, err error) {
	err = e.inRepository(ctx, "find the branch of", func(r *repository) error {
		name, err = r.head(ctx)
		return err
	})
	return strings.TrimPrefix(name, branchRefs), err
}

// head returns the ref that HEAD points at, or "".
func (r *repository) head(ctx context.Context) (string, error) {
	ref, err := r.line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if statusOf(err) == 1 {
		return "", nil
	}
	return ref, err
}

func (r *repository) isOn(ctx context.Context, ref string) (bool, error) {
	if ref == "HEAD" {
		return true, nil
	}
	own, err := r.head(ctx)
	return own == ref, err
}

func (r *repository) tip(ctx context.Context, ref string) (string, error) {
	tip, err := r.lookUp(ctx, ref)
	if err == nil && tip == "" {
		name := strings.TrimPrefix(ref, branchRefs)
		return "", failure.New(failure.NotFound, "the branch %s, which the run began on, is gone; make it again with git branch %[1]s", name)
	}
	return tip, err
}

// checkoutOf returns the worktree that has ref checked out, or nil. It prefers r itself.
func (r *repository) checkoutOf(ctx context.Context, ref string) (*repository, error) {
	isOwn, err := r.isOn(ctx, ref)
	if err != nil {
		return nil, err
	}
	if isOwn {
		return r, nil
	}
	if err := r.checkNoRebase(ref); err != nil {
		return nil, err
	}
	lines, err := r.list(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return nil, err
	}
	var dir string
	for _, line := range lines {
		if rest, found := strings.CutPrefix(line, "worktree "); found {
			dir = rest
		}
		if line == "branch "+ref && r.env.Exists(dir) {
			return r.sibling(ctx, dir)
		}
	}
	return nil, nil //nolint:nilnil // a branch need not be checked out
}

// sibling returns another worktree of r's repository.
func (r *repository) sibling(ctx context.Context, dir string) (*repository, error) {
	outside := *r.env
	outside.Dir, outside.Root, outside.Derived = dir, dir, false
	other, err := outside.repository(ctx)
	if err == nil && (other.commonDir != r.commonDir || other.prefix != "") {
		err = errors.New("it is no worktree of this repository; run git worktree prune")
	}
	if err != nil {
		return nil, fmt.Errorf("the branch is checked out in %s, but %w", dir, err)
	}
	return other, nil
}

// checkNoRebase refuses a branch that some worktree is rebasing. That worktree's HEAD
// is detached, and the end of its rebase would drop a commit that landed meanwhile.
func (r *repository) checkNoRebase(ref string) error {
	dir, err := r.env.Machine.OpenDir(r.commonDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	gitDirs := []string{"."}
	worktrees, _ := fs.ReadDir(dir, "worktrees") // there may be none
	for _, worktree := range worktrees {
		gitDirs = append(gitDirs, path.Join("worktrees", worktree.Name()))
	}
	for _, gitDir := range gitDirs {
		for _, state := range []string{"rebase-merge", "rebase-apply"} {
			name, _ := readRegular(dir, path.Join(gitDir, state, "head-name"))
			if strings.TrimSpace(name) == ref {
				return failure.New(failure.Conflict, "a git rebase of %s is in progress; finish it, or run git rebase --abort", strings.TrimPrefix(ref, branchRefs))
			}
		}
	}
	return nil
}

// Keep points the branch called name at a commit, so that work which did not land is not lost.
func (e *Environment) Keep(ctx context.Context, name, commit string) error {
	return e.inRepository(ctx, "make a branch in", func(r *repository) error {
		ref := branchRefs + name
		existing, err := r.lookUp(ctx, ref)
		if err != nil || existing == commit {
			return err
		}
		if err := r.unlockRef(ctx, ref, commit); err != nil {
			return err
		}
		return r.run(ctx, "update-ref", "-m", "hmz: keep", "--", ref, commit, "") // it must be new
	})
}

// Drop deletes a branch that Keep made, unless the user has moved it or checked it out.
func (e *Environment) Drop(ctx context.Context, name, commit string) error {
	return e.inRepository(ctx, "delete a branch of", func(r *repository) error {
		ref := branchRefs + name
		existing, err := r.lookUp(ctx, ref)
		if err != nil || existing != commit {
			return err
		}
		checkout, err := r.checkoutOf(ctx, ref)
		if err != nil || checkout != nil {
			return err
		}
		return r.run(context.WithoutCancel(ctx), "update-ref", "-d", ref, commit)
	})
}
