package landing

import (
	"cmp"
	"context"
	"slices"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/transfer"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/sdk/plugin/failure"
)

// A picker writes one commit's changes into a worktree.
type picker struct {
	r              *git.Repo
	commit, parent git.Commit
	conflicts      []string // from the environment
}

// Pick writes the changes of a commit into a new worktree, merged with the files that it
// began with. It returns the paths that conflict, which get markers. It can be repeated.
//
// With onto, the worktree is the one that the commit was made of, and it becomes a worktree of the commit onto
// with those changes. That saves a checkout. It is a conflict if a new worktree would have had other files.
func Pick(ctx context.Context, e *environment.Environment, commit, onto string) (conflicts []string, err error) {
	p := new(picker)
	err = git.WithOwn(ctx, e, "pick a commit into", func(r *git.Repo) error {
		if !e.Derived {
			return workcopy.ErrNoCopy
		}
		p.r = r
		if p.commit, err = r.ReadCommit(ctx, commit); err != nil {
			return err
		}
		p.parent, err = r.ReadCommit(ctx, cmp.Or(p.commit.Parent, p.commit.ID+"^")) // it fails if there is none
		if err != nil {
			return err
		}
		if onto != "" {
			return p.moveOnto(ctx, onto)
		}
		base, err := r.Base(ctx)
		if err != nil {
			return err
		}
		merged, err := p.merge(ctx, base)
		if err != nil {
			return err
		}
		return p.write(ctx, merged, "HEAD")
	})
	return p.conflicts, err
}

// merge returns the tree base with the commit's changes, and notes the conflicts.
func (p *picker) merge(ctx context.Context, base string) (merged string, err error) {
	merged = p.commit.Tree
	var clashes []string
	if base != p.parent.Tree {
		merged, clashes, err = p.r.MergeTrees(ctx, p.parent.Tree, base, p.commit.Tree)
	}
	if err != nil {
		return "", err
	}
	for _, name := range slices.Compact(clashes) {
		p.conflicts = append(p.conflicts, p.r.Relative(name))
	}
	return merged, checkHmzDir(ctx, p.r, base, merged)
}

// write brings the files to a tree, and leaves what differs from head unstaged.
func (p *picker) write(ctx context.Context, tree, head string) error {
	if err := p.r.RemoveLeftovers(ctx, "index.lock"); err != nil {
		return err
	}
	if err := p.r.WritingFiles().Run(ctx, "read-tree", "--reset", "-u", "--no-sparse-checkout", tree); err != nil {
		return err
	}
	return unstage(ctx, p.r, head)
}

// moveOnto replaces only files that the commit has, so it loses nothing wherever it is cut off.
func (p *picker) moveOnto(ctx context.Context, ref string) error {
	onto, err := p.r.ReadCommit(ctx, ref)
	if err != nil {
		return err
	}
	if err := p.expectFiles(ctx, p.commit.Tree); err != nil {
		return err
	}
	merged, err := p.merge(ctx, onto.Tree)
	if err != nil {
		return err
	}
	if err := p.checkChanges(ctx, merged); err != nil {
		return err
	}
	if err := p.r.DetachAt(ctx, onto.ID); err != nil {
		return err
	}
	if err := p.write(ctx, merged, onto.ID); err != nil {
		return err
	}
	if err := p.r.SetBase(ctx, onto.Tree); err != nil {
		return err
	}
	// The new files may have changed what git ignores, or how it reads a file.
	return p.expectFiles(ctx, merged)
}

// expectFiles refuses a worktree whose files are not those of a tree.
func (p *picker) expectFiles(ctx context.Context, tree string) error {
	files, err := p.r.FilesTree(ctx, tree)
	if err == nil && files != tree {
		return failure.New(failure.Conflict, "it has other changes than the commit's; pick that into a new worktree")
	}
	return err
}

// checkChanges refuses to go to a tree that has other submodules, or a file where an ignored one is.
func (p *picker) checkChanges(ctx context.Context, tree string) error {
	changes, err := p.r.AllChanges(ctx, p.commit.Tree, tree)
	if err != nil {
		return err
	}
	dir, err := p.r.Env.Machine.OpenDir(p.r.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, c := range changes {
		isNested := c.OldMode == git.NestedMode || c.NewMode == git.NestedMode
		if isNested || c.Status == "A" && transfer.InTheWay(dir, c.Path, nil) != "" {
			return failure.New(failure.Conflict, "%q cannot be replaced there; pick the commit into a new worktree", p.r.Relative(c.Path))
		}
	}
	return nil
}
