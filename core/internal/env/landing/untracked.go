package landing

import (
	"context"
	"os"
	"path"
	"slices"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
)

// A scope is a merge less the untracked files that play no part in it, so that the target does not store those.
type scope struct {
	base, theirs string   // trees of the source
	others       []string // the target's files that stay out
}

// narrow returns the scope for merging from's changes, from base to theirs, into r.
func narrow(ctx context.Context, r, from *git.Repo, base, theirs string) (s scope, err error) {
	changes, err := from.AllChanges(ctx, base, theirs)
	if err != nil {
		return s, err
	}
	changed := copies.NamesOf(git.Paths(changes))
	indexed, untracked, err := r.Files(ctx)
	if err != nil {
		return s, err
	}
	inBase, err := from.List(ctx, "ls-tree", "-r", "-z", "--name-only", base)
	if err != nil {
		return s, err
	}
	isIndexed := copies.NamesOf(indexed)
	idle := map[string]git.Entry{}
	for _, name := range inBase {
		if !isIndexed[name] && !changed[name] {
			idle[name] = git.Entry{}
		}
	}
	if s.base, s.theirs, err = withoutEntries(ctx, from, base, theirs, idle); err != nil {
		return s, err
	}
	files, err := r.FilesAmong(slices.Concat(untracked, git.Paths(changes)))
	if err != nil {
		return s, err
	}
	// If the target lacks a file that the source has changed, a new file may be that one under another name.
	mayHaveMoved := slices.ContainsFunc(changes, func(c git.Change) bool { return c.Before().Exists() && files[c.Path].Name == "" })
	above := copies.Names{}
	for name := range changed {
		for name = path.Dir(name); name != "." && !above[name]; name = path.Dir(name) {
			above[name] = true
		}
	}
	s.others = slices.DeleteFunc(untracked, func(name string) bool {
		if _, isIdle := idle[name]; isIdle {
			return false
		}
		if files[name].Size >= git.LargeFile {
			return changed[name]
		}
		return mayHaveMoved || above[name] || changed.Covering(name) != ""
	})
	return s, nil
}

// withoutEntries takes some paths out of two trees. r is not locked, so this uses an index of its own.
func withoutEntries(ctx context.Context, r *git.Repo, first, second string, removed map[string]git.Entry) (_, _ string, err error) {
	if len(removed) == 0 {
		return first, second, nil
	}
	g := r.Runner
	g.Index = r.ScratchIndex(os.Getpid()) + "." + environment.RandomHex(4)
	defer func() { _ = machine.RemoveAll(r.Env.Machine, g.Index) }() // a later run removes what stays
	if first, err = g.TreeWith(ctx, first, removed); err != nil {
		return "", "", err
	}
	second, err = g.TreeWith(ctx, second, removed)
	return first, second, err
}
