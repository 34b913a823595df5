package git

import (
	"archive/tar"
	"context"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/copies"
)

// LargeFile is the size from which an untracked file of the user's is taken for data that git should not store.
// git would spend seconds on compressing it, and the object would stay in the repository for weeks.
const LargeFile = 32 << 20

// Files returns the paths of the index, and the files that git neither tracks nor ignores. Those
// are sorted, and include no nested repository and nothing in HmzDir.
func (r *Repo) Files(ctx context.Context) (indexed, untracked []string, err error) {
	files, err := r.listFiles(ctx, true)
	untracked = slices.DeleteFunc(files.untracked, func(name string) bool { return strings.HasSuffix(name, "/") || isUnderHmzDir(name) })
	return files.indexed, untracked, err
}

// LargeUntracked returns the files of that size which git neither tracks nor ignores, sorted.
func (r *Repo) LargeUntracked(ctx context.Context) ([]string, error) {
	_, names, err := r.Files(ctx)
	if err != nil {
		return nil, err
	}
	files, err := r.FilesAmong(names)
	return slices.DeleteFunc(names, func(name string) bool {
		return files[name].Type != tar.TypeReg || files[name].Size < LargeFile
	}), err
}

// ChangesSince returns the changes over [Repo.Span]. In the user's own checkout it reads no untracked file
// that is new since then, so the change that adds one has no mode or ID.
func (r *Repo) ChangesSince(ctx context.Context, since string) (changes []Change, err error) {
	var untracked []string
	if !r.Env.Derived {
		if _, untracked, err = r.Files(ctx); err != nil {
			return nil, err
		}
	}
	before, after, err := r.Span(ctx, since, untracked...)
	if err != nil {
		return nil, err
	}
	if changes, err = r.Changes(ctx, before, after); err != nil || len(untracked) == 0 {
		return changes, err
	}
	stored, err := r.List(ctx, "ls-tree", "-r", "-z", "--name-only", after)
	if err != nil {
		return nil, err
	}
	isStored := copies.NamesOf(stored)
	for _, name := range untracked {
		if !isStored[name] {
			changes = append(changes, Change{Path: name, Status: "A"})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}
