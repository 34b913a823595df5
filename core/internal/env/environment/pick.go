package environment

import (
	"context"
	"slices"
)

// Pick writes the changes of a commit into a new worktree, merged with the files that it
// began with. It returns the paths that conflict, which get markers. It can be repeated.
func (e *Environment) Pick(ctx context.Context, commit string) (conflicts []string, err error) {
	err = e.inRepository(ctx, "pick a commit into", func(r *repository) error {
		if !e.Derived {
			return errNoCopy
		}
		if commit, err = r.commit(ctx, commit); err != nil {
			return err
		}
		before, err := r.base(ctx)
		if err != nil {
			return err
		}
		after, clashes, err := r.mergeTrees(ctx, commit+"^^{tree}", before, commit+"^{tree}")
		if err != nil {
			return err
		}
		for _, name := range slices.Compact(clashes) {
			conflicts = append(conflicts, r.relative(name))
		}
		if err := r.checkSpared(ctx, before, after); err != nil {
			return err
		}
		g := r.git
		g.needs.Files = true
		if err := g.script(ctx, `rm -f "$1/index.lock"; quiet_git read-tree --reset -u --no-sparse-checkout "$2"`, r.gitDir, after); err != nil {
			return err
		}
		return r.unstage(ctx, "HEAD")
	})
	return conflicts, err
}
