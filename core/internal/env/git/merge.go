package git

import (
	"context"
	"fmt"
	"maps"

	"hmz.local/core/internal/env/environment"
	"hmz.local/sdk/plugin/failure"
)

// MergeTrees merges into target what has changed from base to source. The files
// that conflict have markers in the tree that it returns.
func (r *Repo) MergeTrees(ctx context.Context, base, target, source string) (tree string, conflicts []string, err error) {
	// Before git 2.40, merge-tree finds the base only through commits.
	parent, err := r.CommitTree(ctx, base, "base")
	if err != nil {
		return "", nil, err
	}
	args := []string{"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"}
	for _, side := range [][2]string{{target, "target"}, {source, "source"}} {
		commit, err := r.CommitTree(ctx, side[0], side[1], parent)
		if err != nil {
			return "", nil, err
		}
		args = append(args, commit+"^{/"+side[1]+"}") // the same commit, spelt so that the markers name the side
	}
	result, err := r.List(ctx, args...)
	switch {
	case environment.ExitStatus(err) == 129:
		return "", nil, failure.New(failure.Unsupported, "merging needs git 2.38 or later")
	case len(result) == 0 || err != nil && environment.ExitStatus(err) != 1:
		return "", nil, fmt.Errorf("git could not merge: %w", err)
	}
	return result[0], result[1:], nil
}

// The sides of a three-way merge of one path.
type Sides struct{ Base, Ours, Theirs Entry }

// MergeEntries merges each path on its own, so it follows no rename. A path that
// conflicts is not among those merged. It overwrites the index of scratch.
func (r *Repo) MergeEntries(ctx context.Context, scratch Runner, paths map[string]Sides) (merged map[string]Entry, conflicts []string, err error) {
	merged = map[string]Entry{}
	bases, ours, theirs := map[string]Entry{}, map[string]Entry{}, map[string]Entry{}
	for name, s := range paths {
		switch {
		case s.Ours == s.Base, s.Ours == s.Theirs:
			merged[name] = s.Theirs
		case s.Theirs == s.Base:
			merged[name] = s.Ours
		case s.Base.IsRegular() && s.Ours.IsRegular() && s.Theirs.IsRegular():
			bases[name], ours[name], theirs[name] = s.Base, s.Ours, s.Theirs
		default:
			conflicts = append(conflicts, name)
		}
	}
	if len(ours) == 0 {
		return merged, conflicts, nil
	}
	var trees []string
	for _, entries := range []map[string]Entry{bases, ours, theirs} {
		tree, err := scratch.TreeWith(ctx, "", entries)
		if err != nil {
			return nil, nil, err
		}
		trees = append(trees, tree)
	}
	tree, clashes, err := r.MergeTrees(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return nil, nil, err
	}
	changes, err := r.AllChanges(ctx, trees[1], tree)
	maps.Copy(merged, ours)
	for _, c := range changes {
		merged[c.Path] = c.After()
	}
	for _, name := range clashes {
		delete(merged, name)
	}
	return merged, append(conflicts, clashes...), err
}
