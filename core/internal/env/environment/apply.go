package environment

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
	Process  int          `json:"process,omitempty"` // of the hmz that worked on it last
	Transfer transferPlan `json:"transfer,omitzero"`
}

// Apply merges what has changed in source into e's files, and leaves HEAD and the
// index alone. The whole merge is worked out before any file is written.
func (e *Environment) Apply(ctx context.Context, source *Environment, mark bool, memo Memo) (applied Applied, err error) {
	var (
		from         *repository
		base, theirs string
		modes        map[string]fs.FileMode
	)
	// One repository at a time, or two branches could wait for each other.
	if err := source.inRepository(ctx, "take the changes of", func(r *repository) (err error) {
		from = r
		if base, err = r.base(ctx); err != nil {
			return err
		}
		if theirs, err = r.files(ctx, base); err != nil {
			return r.blameNested(ctx, err)
		}
		modes, err = r.modesOfNew(ctx, base, theirs)
		return err
	}); err != nil {
		return applied, err
	}
	err = e.inRepository(ctx, "apply changes to", func(r *repository) error {
		plan := new(application)
		t := &transfer{r: r, plan: &plan.Transfer, modes: modes, save: func() error { return memo.Keep(plan) }}
		finished, err := r.resumeApply(ctx, t, plan, theirs, memo)
		if err != nil {
			return err
		}
		if !finished {
			if plan.merge, err = r.planApply(ctx, from, base, theirs); err != nil {
				return err
			}
		}
		if applied, err = r.describeApply(ctx, plan.merge); err != nil {
			return err
		}
		if len(applied.Conflicts) > 0 && !mark {
			return failure.New(failure.Conflict, `both it and %s changed %s; nothing was changed (conflicts = "mark" leaves markers to resolve)`,
				source.Dir, some(applied.Conflicts))
		}
		if !finished {
			plan.Transfer = newTransferPlan(plan.Before, plan.After)
			if err := r.syncObjects(ctx, base, plan.Before, plan.After); err != nil {
				return err
			}
			if err := t.carryOut(ctx, pass{}); err != nil {
				return err
			}
		}
		from.noteApplied(context.WithoutCancel(ctx), r.appliedRef(), theirs)
		return nil
	})
	return applied, err
}

// noteApplied cannot fail an apply whose files are already in place. Without the
// note, a later apply of the same source may find a conflict, and then changes nothing.
func (r *repository) noteApplied(ctx context.Context, ref, files string) {
	if r.unlockOwnRef(ctx, ref) == nil {
		_ = r.run(ctx, "update-ref", ref, files)
	}
}

// modesOfNew returns the unusual permissions of the files that are new since base, such as a key's.
func (r *repository) modesOfNew(ctx context.Context, base, files string) (map[string]fs.FileMode, error) {
	names, err := r.list(ctx, "diff-tree", "-r", "-z", "--no-renames", "--name-only", "--diff-filter=A", base, files, "--", notSpared)
	if err != nil {
		return nil, err
	}
	return r.unusualModes(names)
}

// resumeApply finishes the plan of an apply that was cut off, and reports whether
// it did. A plan that no longer fits the source or the user's edits is taken back.
func (r *repository) resumeApply(ctx context.Context, t *transfer, plan *application, theirs string, memo Memo) (finished bool, err error) {
	if memo.Recall(plan) {
		if err := r.shell(ctx, `rm -f "$1" "$1.lock"`, r.scratchIndex(plan.Process)); err != nil {
			return false, err
		}
	}
	plan.Process = os.Getpid()
	if err := t.save(); err != nil {
		return false, err
	}
	if plan.After == "" {
		return false, nil
	}
	if plan.Source != theirs {
		return false, t.takeBack(ctx, pass{})
	}
	if plan.Transfer.Token == "" {
		plan.Transfer = newTransferPlan(plan.Before, plan.After)
	}
	err = t.carryOut(ctx, pass{})
	if failure.KindOf(err) == failure.Conflict {
		return false, nil
	}
	return err == nil, err
}

func (r *repository) describeApply(ctx context.Context, plan merge) (applied Applied, err error) {
	changes, err := r.changes(ctx, plan.Before, plan.After)
	for _, c := range changes {
		applied.Files = append(applied.Files, r.relative(c.path))
	}
	for _, name := range plan.Conflicts {
		applied.Conflicts = append(applied.Conflicts, r.relative(string(name)))
	}
	return applied, err
}

// appliedRef names, in a source, the files that were last applied to r.
func (r *repository) appliedRef() string {
	return fmt.Sprintf("refs/worktree/hmz/applied/%.8x", sha256.Sum256([]byte(r.dir)))
}

// planApply counts from the last apply only if counting from the start conflicts:
// the target may have been rewound since.
func (r *repository) planApply(ctx context.Context, from *repository, base, theirs string) (merge, error) {
	if err := r.checkNested(ctx, from, base, theirs); err != nil {
		return merge{}, err
	}
	plan, err := r.planMerge(ctx, from, base, theirs)
	if err != nil || len(plan.Conflicts) == 0 {
		return plan, err
	}
	if last, err := from.lookUp(ctx, r.appliedRef()); err == nil && last != "" && last != theirs {
		return r.planMerge(ctx, from, last, theirs)
	}
	return plan, nil
}

func (r *repository) relative(name string) string {
	relative, _ := filepath.Rel("/"+r.prefix, "/"+name) // it cannot fail for two absolute paths
	return relative
}

func some(names []string) string {
	const shown = 10
	text := strings.Trim(fmt.Sprintf("%q", names[:min(len(names), shown)]), "[]")
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return text
}
