package environment

import (
	"context"
	"slices"
	"strings"
)

// marks are the paths of an index whose files git does not look at.
type marks struct {
	skipped []string // by --skip-worktree, or by a sparse checkout
	assumed []string // by --assume-unchanged
}

func (g git) marks(ctx context.Context) (m marks, err error) {
	lines, err := g.list(ctx, "ls-files", "-z", "-v")
	for _, line := range lines {
		tag, name, _ := strings.Cut(line, " ")
		if tag == "S" || tag == "s" {
			m.skipped = append(m.skipped, name)
		}
		if tag == "h" || tag == "s" {
			m.assumed = append(m.assumed, name)
		}
	}
	return m, err
}

// mark gives the marks to those of their paths that g's index has.
func (g git) mark(ctx context.Context, m marks) error {
	if len(m.skipped)+len(m.assumed) == 0 {
		return nil
	}
	entries, err := g.indexEntries(ctx)
	if err != nil {
		return err
	}
	isGone := func(name string) bool { return !entries[name].exists() }
	if err := g.updateIndex(ctx, slices.DeleteFunc(m.skipped, isGone), "--skip-worktree", "--stdin"); err != nil {
		return err
	}
	return g.updateIndex(ctx, slices.DeleteFunc(m.assumed, isGone), "--assume-unchanged", "--stdin")
}

// watchAll takes the marks off a copy of the index, so that git add sees every edit. A skipped
// file that is not on disk keeps its mark, or a sparse checkout would pass for deletions.
func (g git) watchAll(ctx context.Context) error {
	m, err := g.marks(ctx)
	if err != nil || len(m.skipped)+len(m.assumed) == 0 {
		return err
	}
	entries, err := g.indexEntries(ctx)
	if err != nil {
		return err
	}
	present, err := g.present(m.skipped)
	if err != nil {
		return err
	}
	watched := map[string]entry{}
	for _, name := range slices.Concat(m.skipped, m.assumed) {
		if _, isThere := present[name]; isThere || !entries[name].skipped {
			watched[name] = entries[name].entry
		}
	}
	// A new entry also lacks the old one's size and time, which git has not kept trustworthy.
	return g.setEntries(ctx, watched)
}
