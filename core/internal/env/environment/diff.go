package environment

import (
	"context"

	"hmz.local/core/internal/machine"
)

// Diff returns the changes as a patch. With no since, they are those since the
// environment was derived, or else since HEAD.
func (e *Environment) Diff(ctx context.Context, since string) (string, error) {
	patch := &machine.Excerpt{Head: keptOutput, Tail: keptOutput}
	err := e.inRepository(ctx, "diff", func(r *repository) error {
		before, after, err := r.span(ctx, since)
		if err != nil {
			return err
		}
		return r.stream(ctx, patch, "diff-tree", "--patch", "--find-renames", before, after, "--", notSpared)
	})
	return patch.String(), err
}

// span returns what a diff compares: since or the base, and the files as they are.
func (r *repository) span(ctx context.Context, since string) (before, after string, err error) {
	if since == "" {
		before, err = r.base(ctx)
	} else {
		before, err = r.commit(ctx, since)
	}
	if err != nil {
		return "", "", err
	}
	after, err = r.files(ctx, before)
	return before, after, r.blameNested(ctx, err)
}
