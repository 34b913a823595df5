package environment

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
)

var errNoCopy = errors.New("it is no clone() or worktree()")

// Baseline sets what a copy's changes are counted from: the files as they are now, or
// else to, which is an earlier result.
func (e *Environment) Baseline(ctx context.Context, to string) (tree string, err error) {
	err = e.inRepository(ctx, "set the baseline of", func(r *repository) error {
		if !e.Derived {
			return errNoCopy
		}
		if to == "" {
			_, tree, err = r.span(ctx, "")
		} else {
			tree, err = r.lookUp(ctx, to+"^{tree}")
		}
		if err != nil {
			return err
		}
		if tree == "" {
			return fmt.Errorf("%.200q is nothing that baseline() returned", to)
		}
		if err := r.unlockOwnRef(ctx, baseRef); err != nil {
			return err
		}
		return r.run(ctx, "update-ref", baseRef, tree)
	})
	return tree, err
}

// A Change is one path that [Environment.Diff] would show.
type Change struct {
	Path   string // from the environment
	Status string // A, D, M or T, as git has it
}

// Changes lists what has changed since a commit, or else as [Environment.Diff] counts.
func (e *Environment) Changes(ctx context.Context, since string) (listed []Change, err error) {
	err = e.inRepository(ctx, "list the changes of", func(r *repository) error {
		before, after, err := r.span(ctx, since)
		if err != nil {
			return err
		}
		changes, err := r.changes(ctx, before, after)
		for _, c := range changes {
			listed = append(listed, Change{r.relative(c.path), c.status})
		}
		return err
	})
	return listed, err
}

// Restore takes some paths of a copy back to its baseline. It passes over a path that
// has not changed, so it can be repeated.
func (e *Environment) Restore(ctx context.Context, paths []string) error {
	return e.inRepository(ctx, "restore files in", func(r *repository) error {
		if !e.Derived {
			return errNoCopy
		}
		base, now, err := r.span(ctx, "")
		if err != nil {
			return err
		}
		changes, err := r.changes(ctx, now, base)
		if err != nil {
			return err
		}
		wanted := map[string]bool{}
		for _, name := range paths {
			wanted[path.Join(r.prefix, name)] = true
		}
		var names []string
		for _, c := range slices.DeleteFunc(changes, func(c change) bool { return !wanted[c.path] }) {
			names = append(names, c.path)
		}
		return r.restore(ctx, now, base, names)
	})
}
