package environment

import (
	"context"
	"crypto/sha256"
	"fmt"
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

// Apply merges what has changed in source into e's files, and leaves HEAD and the
// index alone. The whole merge is worked out before any file is written.
func (e *Environment) Apply(ctx context.Context, source *Environment, mark bool, memo Memo) (applied Applied, err error) {
	var (
		plan         merge
		from         *repository
		base, theirs string
	)
	// One repository at a time, or two branches could wait for each other.
	if err := source.inRepository(ctx, "take the changes of", func(r *repository) (err error) {
		from = r
		if base, err = r.base(ctx); err == nil {
			theirs, err = r.files(ctx, base)
		}
		return err
	}); err != nil {
		return applied, err
	}
	planned := memo.Recall(&plan) && plan.Source == theirs
	err = e.inRepository(ctx, "apply changes to", func(r *repository) (err error) {
		if !planned {
			if plan, err = r.planApply(ctx, from, base, theirs); err != nil {
				return err
			}
		}
		changes, err := r.changes(ctx, plan.Before, plan.After)
		if err != nil {
			return err
		}
		var paths []string
		for _, c := range changes {
			paths, applied.Files = append(paths, c.path), append(applied.Files, r.relative(c.path))
		}
		for _, name := range plan.Conflicts {
			applied.Conflicts = append(applied.Conflicts, r.relative(string(name)))
		}
		if len(applied.Conflicts) > 0 && !mark {
			return failure.New(failure.Conflict, `both it and %s changed %s; nothing was changed (conflicts = "mark" leaves markers to resolve)`,
				source.Dir, some(applied.Conflicts))
		}
		if !planned {
			if err := r.checkRoom(changes); err != nil {
				return err
			}
			if err := memo.Keep(plan); err != nil {
				return err
			}
		}
		ctx := context.WithoutCancel(ctx)
		if err := r.restore(ctx, plan.Before, plan.After, paths); err != nil {
			return err
		}
		return from.run(ctx, "update-ref", r.appliedRef(), theirs)
	})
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
