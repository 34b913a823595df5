// Package diff tells what has changed in an environment's files, and changes none of them.
package diff

import (
	"context"
	"slices"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
)

// Patch returns the changes as a patch. With no since, they are those since the
// environment was derived, or else since HEAD.
func Patch(ctx context.Context, e *environment.Environment, since string) (string, error) {
	patch := &machine.Excerpt{Head: environment.KeptOutput, Tail: environment.KeptOutput}
	err := git.WithOwn(ctx, e, "diff", func(r *git.Repo) error {
		before, after, err := r.Span(ctx, since)
		if err != nil {
			return err
		}
		return r.Stream(ctx, patch, "diff-tree", "--patch", "--find-renames", before, after, "--", git.OutsideHmzDir)
	})
	return patch.String(), err
}

// A Change is one path that [Patch] would show.
type Change struct {
	Path   string // from the environment
	Status string // A, D, M or T, as git has it
}

// List returns the paths that have changed, counted as [Patch] counts.
func List(ctx context.Context, e *environment.Environment, since string) (listed []Change, err error) {
	err = git.WithOwn(ctx, e, "list the changes of", func(r *git.Repo) error {
		changes, err := r.ChangesSince(ctx, since)
		for _, c := range changes {
			listed = append(listed, Change{r.Relative(c.Path), c.Status})
		}
		return err
	})
	return listed, err
}

// Fingerprint sums up the environment's files, less what git ignores. Writing
// the same content again, or only committing it, does not change the sum.
func Fingerprint(ctx context.Context, e *environment.Environment) (string, error) {
	names, err := unignored(ctx, e)
	if err != nil {
		return "", err
	}
	dir, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	return dir.Sum(ctx, names)
}

// unignored returns git's list of files, or the whole folder where git has none.
func unignored(ctx context.Context, e *environment.Environment) ([]string, error) {
	names, err := git.In(e).List(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil && environment.ExitStatus(err) == 0 {
		return nil, err
	}
	if len(names) == 0 {
		return []string{"."}, nil
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
