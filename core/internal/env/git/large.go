package git

import (
	"archive/tar"
	"context"
	"slices"
	"strings"
)

// LargeFile is the size from which an untracked file of the user's is taken for data that git should not store.
// git would spend seconds on compressing it, and the object would stay in the repository for weeks.
const LargeFile = 32 << 20

// LargeUntracked returns the files of that size which git neither tracks nor ignores, sorted.
func (r *Repo) LargeUntracked(ctx context.Context) ([]string, error) {
	names, err := r.List(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", OutsideHmzDir)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name[len(name)-1] == '/' }) // a nested repository
	files, err := r.FilesAmong(names)
	return slices.DeleteFunc(names, func(name string) bool {
		return files[name].Type != tar.TypeReg || files[name].Size < LargeFile
	}), err
}

// MissingFrom returns those of a few paths at which a tree has nothing.
func (r *Repo) MissingFrom(ctx context.Context, tree string, names []string) (missing []string, err error) {
	for _, name := range names {
		stored, err := r.LookUp(ctx, tree+":"+name)
		if err != nil {
			return nil, err
		}
		if stored == "" {
			missing = append(missing, name)
		}
	}
	return missing, nil
}

// ChangesSince returns the changes over [Repo.Span]. In the user's own checkout it reads no large untracked file
// that is new since then, so the change that adds one has no mode or ID.
func (r *Repo) ChangesSince(ctx context.Context, since string) (changes []Change, err error) {
	var large []string
	if !r.Env.Derived {
		if large, err = r.LargeUntracked(ctx); err != nil {
			return nil, err
		}
	}
	before, after, err := r.Span(ctx, since, large...)
	if err != nil {
		return nil, err
	}
	if changes, err = r.Changes(ctx, before, after); err != nil {
		return nil, err
	}
	if large, err = r.MissingFrom(ctx, after, large); err != nil {
		return nil, err
	}
	for _, name := range large {
		changes = append(changes, Change{Path: name, Status: "A"})
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}
