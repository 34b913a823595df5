package landing

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/transfer"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/sdk/plugin/failure"
)

// Applied names paths from the target's working directory.
type Applied struct {
	Files, Conflicts []string
}

// A merge is the target's files before and after, as trees.
type merge struct {
	Source    string   `json:"source"` // the source's files, which it was made from
	Before    string   `json:"before"`
	After     string   `json:"after"`
	Conflicts [][]byte `json:"conflicts"` // bytes, since a path need not be UTF-8
}

// An application is the plan of an apply.
type application struct {
	merge
	Process  int           `json:"process,omitempty"` // of the hmz that worked on it last
	Transfer transfer.Plan `json:"transfer,omitzero"`
}

// Apply merges what has changed in source into e's files, and leaves HEAD and the
// index alone. The whole merge is worked out before any file is written.
func Apply(ctx context.Context, e *environment.Environment, source *environment.Environment, mark bool, memo environment.Memo) (applied Applied, err error) {
	var (
		from         *git.Repo
		base, theirs string
		modes        map[string]fs.FileMode
	)
	// One repository at a time, or two branches could wait for each other.
	if err := git.With(ctx, source, "take the changes of", func(r *git.Repo) (err error) {
		from = r
		if base, err = r.Base(ctx); err != nil {
			return err
		}
		if theirs, err = r.FilesTree(ctx, base); err != nil {
			return r.BlameNested(ctx, err)
		}
		modes, err = modesOfNew(ctx, r, base, theirs)
		return err
	}); err != nil {
		return applied, err
	}
	err = git.With(ctx, e, "apply changes to", func(r *git.Repo) error {
		plan := new(application)
		t := &transfer.Transfer{Repo: r, Plan: &plan.Transfer, Modes: modes, Save: func() error { return memo.Keep(plan) }}
		finished, err := resumeApply(ctx, r, t, plan, theirs, memo)
		if err != nil {
			return err
		}
		if !finished {
			if plan.merge, err = planApply(ctx, r, from, base, theirs); err != nil {
				return err
			}
		}
		if applied, err = describeApply(ctx, r, plan.merge); err != nil {
			return err
		}
		if len(applied.Conflicts) > 0 && !mark {
			return failure.New(failure.Conflict, `both it and %s changed %s; nothing was changed (conflicts = "mark" leaves markers to resolve)`,
				source.Dir, git.QuoteNames(applied.Conflicts))
		}
		if !finished {
			plan.Transfer = transfer.NewPlan(plan.Before, plan.After)
			if err := r.SyncObjects(ctx, base, plan.Before, plan.After); err != nil {
				return err
			}
			if err := t.Finish(ctx, transfer.Pass{}); err != nil {
				return err
			}
		}
		noteApplied(context.WithoutCancel(ctx), from, appliedRef(r), theirs)
		return nil
	})
	return applied, err
}

// noteApplied cannot fail an apply whose files are already in place. Without the
// note, a later apply of the same source may find a conflict, and then changes nothing.
func noteApplied(ctx context.Context, r *git.Repo, ref, files string) {
	if r.UnlockOwnRef(ctx, ref) == nil {
		_ = r.Run(ctx, "update-ref", ref, files)
	}
}

// modesOfNew returns the unusual permissions of the files that are new since base, such as a key's.
func modesOfNew(ctx context.Context, r *git.Repo, base, files string) (map[string]fs.FileMode, error) {
	names, err := r.List(ctx, "diff-tree", "-r", "-z", "--no-renames", "--name-only", "--diff-filter=A", base, files, "--", git.NotSpared)
	if err != nil {
		return nil, err
	}
	return r.UnusualModes(names)
}

// resumeApply finishes the plan of an apply that was cut off, and reports whether
// it did. A plan that no longer fits the source or the user's edits is taken back.
func resumeApply(ctx context.Context, r *git.Repo, t *transfer.Transfer, plan *application, theirs string, memo environment.Memo) (finished bool, err error) {
	if memo.Recall(plan) {
		if err := r.Shell(ctx, `rm -f "$1" "$1.lock"`, r.ScratchIndex(plan.Process)); err != nil {
			return false, err
		}
	}
	plan.Process = os.Getpid()
	if err := t.Save(); err != nil {
		return false, err
	}
	if plan.After == "" {
		return false, nil
	}
	if plan.Source != theirs {
		return false, t.TakeBack(ctx, transfer.Pass{})
	}
	if plan.Transfer.Token == "" {
		plan.Transfer = transfer.NewPlan(plan.Before, plan.After)
	}
	err = t.Finish(ctx, transfer.Pass{})
	if failure.KindOf(err) == failure.Conflict {
		return false, nil
	}
	return err == nil, err
}

func describeApply(ctx context.Context, r *git.Repo, plan merge) (applied Applied, err error) {
	changes, err := r.Changes(ctx, plan.Before, plan.After)
	for _, c := range changes {
		applied.Files = append(applied.Files, r.Relative(c.Path))
	}
	for _, name := range plan.Conflicts {
		applied.Conflicts = append(applied.Conflicts, r.Relative(string(name)))
	}
	return applied, err
}

// appliedRef names, in a source, the files that were last applied to r.
func appliedRef(r *git.Repo) string {
	return fmt.Sprintf("refs/worktree/hmz/applied/%.8x", sha256.Sum256([]byte(r.Dir)))
}

// planApply counts from the last apply only if counting from the start conflicts:
// the target may have been rewound since.
func planApply(ctx context.Context, r *git.Repo, from *git.Repo, base, theirs string) (merge, error) {
	if err := checkNested(ctx, r, from, base, theirs); err != nil {
		return merge{}, err
	}
	plan, err := planMerge(ctx, r, from, base, theirs)
	if err != nil || len(plan.Conflicts) == 0 {
		return plan, err
	}
	if last, err := from.LookUp(ctx, appliedRef(r)); err == nil && last != "" && last != theirs {
		return planMerge(ctx, r, from, last, theirs)
	}
	return plan, nil
}

func planMerge(ctx context.Context, r *git.Repo, from *git.Repo, base, theirs string) (plan merge, err error) {
	plan.Source = theirs
	if from.Env.Machine == r.Env.Machine && from.GitDir == r.GitDir {
		return plan, errors.New("the source lies in the same worktree; apply a clone() or a worktree()")
	}
	if err := fetch(ctx, r, from, base, theirs); err != nil {
		return plan, err
	}
	if err := fetchLFS(ctx, r, from, base, theirs); err != nil {
		return plan, err
	}
	if theirs, err = withSparedOf(ctx, r, theirs, base); err != nil {
		return plan, err
	}
	if plan.Before, err = r.FilesTree(ctx, base); err != nil {
		return plan, err
	}
	after, conflicts, err := r.MergeTrees(ctx, base, plan.Before, theirs)
	plan.After, plan.Conflicts = after, transfer.ToBytes(conflicts)
	return plan, err
}

// withSparedOf returns tree with the spared folder as it is in the tree other.
func withSparedOf(ctx context.Context, r *git.Repo, tree, other string) (string, error) {
	entries, err := r.List(ctx, "ls-tree", "-z", tree)
	if err != nil {
		return "", err
	}
	kept, err := r.List(ctx, "ls-tree", "-z", other, "--", git.Spared)
	if err != nil {
		return "", err
	}
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		_, name, _ := strings.Cut(entry, "\t")
		return name == git.Spared
	})
	return r.WithInput(append(entries, kept...), "\x00").Line(ctx, "mktree", "-z", "--missing")
}

// Pick writes the changes of a commit into a new worktree, merged with the files that it
// began with. It returns the paths that conflict, which get markers. It can be repeated.
func Pick(ctx context.Context, e *environment.Environment, commit string) (conflicts []string, err error) {
	err = git.With(ctx, e, "pick a commit into", func(r *git.Repo) error {
		if !e.Derived {
			return workcopy.ErrNoCopy
		}
		if commit, err = r.ResolveCommit(ctx, commit); err != nil {
			return err
		}
		before, err := r.Base(ctx)
		if err != nil {
			return err
		}
		after, clashes, err := r.MergeTrees(ctx, commit+"^^{tree}", before, commit+"^{tree}")
		if err != nil {
			return err
		}
		for _, name := range slices.Compact(clashes) {
			conflicts = append(conflicts, r.Relative(name))
		}
		if err := checkSpared(ctx, r, before, after); err != nil {
			return err
		}
		if err := r.WritingFiles().Script(ctx, `rm -f "$1/index.lock"; quiet_git read-tree --reset -u --no-sparse-checkout "$2"`, r.GitDir, after); err != nil {
			return err
		}
		return unstage(ctx, r, "HEAD")
	})
	return conflicts, err
}
