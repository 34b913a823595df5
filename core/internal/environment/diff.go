package environment

import (
	"context"

	"hmz.local/core/internal/machine"
)

// Diff returns the changes as a patch. With no since, they are those since the
// environment was derived, or else since HEAD.
func (e *Environment) Diff(ctx context.Context, since string) (string, error) {
	patch := &machine.Excerpt{Head: keptOutput, Tail: keptOutput}
	err := e.inRepository(ctx, "diff", func(r *repository) (err error) {
		if since == "" {
			since, err = r.base(ctx)
		} else {
			since, err = r.commit(ctx, since)
		}
		if err != nil {
			return err
		}
		files, err := r.files(ctx, since)
		if err != nil {
			return err
		}
		return r.stream(ctx, patch, "diff-tree", "--patch", "--find-renames", since, files, "--", notSpared)
	})
	return patch.String(), err
}
