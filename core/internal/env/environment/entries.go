package environment

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// An entry is what a tree or an index has at a path. The zero entry is nothing.
type entry struct{ mode, id string }

func newEntry(mode, id string) entry {
	if mode == "000000" {
		return entry{}
	}
	return entry{mode, id}
}

func (e entry) exists() bool    { return e != entry{} }
func (e entry) isRegular() bool { return strings.HasPrefix(e.mode, "100") }

// asFile is nothing for a submodule, whose files no tree of this repository holds.
func (e entry) asFile() entry {
	if e.mode == nestedMode {
		return entry{}
	}
	return e
}

func (c change) before() entry { return newEntry(c.oldMode, c.oldID) }
func (c change) after() entry  { return newEntry(c.newMode, c.newID) }

// allChanges is changes with those in the spared folder too.
func (r *repository) allChanges(ctx context.Context, before, after string) ([]change, error) {
	items, err := r.list(ctx, "diff-tree", "-r", "-z", "--no-renames", before, after, "--")
	return parseChanges(items), err
}

// An indexEntry is an entry with the marks that an index gives it.
type indexEntry struct {
	entry
	skipped  bool // as outside a sparse checkout
	assumed  bool // to be unchanged
	unmerged bool
}

func (g git) indexEntries(ctx context.Context) (map[string]indexEntry, error) {
	lines, err := g.list(ctx, "ls-files", "-z", "--stage", "-v")
	entries := make(map[string]indexEntry, len(lines))
	for _, line := range lines {
		facts, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(facts) // a tag, the mode, the id and the stage
		if len(fields) != 4 {
			continue
		}
		tag := fields[0]
		entries[name] = indexEntry{
			entry:    entry{fields[1], fields[2]},
			skipped:  strings.EqualFold(tag, "S"),
			assumed:  tag == strings.ToLower(tag),
			unmerged: fields[3] != "0",
		}
	}
	return entries, err
}

// setEntries writes entries to g's index, and removes the paths whose entry is nothing.
func (g git) setEntries(ctx context.Context, entries map[string]entry) error {
	var removed, added []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if e := entries[name]; e.exists() {
			added = append(added, e.mode+" "+e.id+"\t"+name)
		} else {
			removed = append(removed, name)
		}
	}
	if err := g.updateIndex(ctx, removed, "--force-remove", "--stdin"); err != nil {
		return err
	}
	return g.updateIndex(ctx, added, "--index-info")
}

// updateIndex feeds lines to git update-index, if there are any.
func (g git) updateIndex(ctx context.Context, lines []string, options ...string) error {
	if len(lines) == 0 {
		return nil
	}
	return g.fed(lines, "\x00").run(ctx, append([]string{"update-index", "-z"}, options...)...)
}

// treeWith returns tree, which may be "", with some entries replaced. It overwrites g's index.
func (g git) treeWith(ctx context.Context, tree string, entries map[string]entry) (string, error) {
	if tree == "" {
		tree = "--empty"
	}
	if err := g.run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := g.setEntries(ctx, entries); err != nil {
		return "", err
	}
	return g.line(ctx, "write-tree")
}

// onDisk returns the entries that some paths of dir would get if they were added to tree.
// It reads each file, whatever the real index says of it, and overwrites g's index. options
// are for git update-index.
func (g git) onDisk(ctx context.Context, dir fs.ReadLinkFS, tree string, paths []string, options ...string) (map[string]entry, error) {
	present := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !isFile(dir, name) })
	found := map[string]entry{}
	if len(present) == 0 {
		return found, nil
	}
	if err := g.run(ctx, "read-tree", tree); err != nil {
		return nil, err
	}
	if err := g.updateIndex(ctx, present, append(options, "--add", "--replace", "--stdin")...); err != nil {
		return nil, err
	}
	entries, err := g.indexEntries(ctx)
	for _, name := range present {
		found[name] = entries[name].entry
	}
	return found, err
}

// isFile reports whether name is a file or a link, with only real folders above it.
func isFile(dir fs.ReadLinkFS, name string) bool {
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		info, err := dir.Lstat(parent)
		if err != nil || !info.IsDir() {
			return false
		}
	}
	info, err := dir.Lstat(name)
	return err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0)
}

// The sides of a three-way merge of one path.
type sides struct{ base, ours, theirs entry }

// mergeEntries merges each path on its own, so it follows no rename. A path that
// conflicts is not among those merged. It overwrites the index of scratch.
func (r *repository) mergeEntries(ctx context.Context, scratch git, paths map[string]sides) (merged map[string]entry, conflicts []string, err error) {
	merged = map[string]entry{}
	bases, ours, theirs := map[string]entry{}, map[string]entry{}, map[string]entry{}
	for name, s := range paths {
		switch {
		case s.ours == s.base, s.ours == s.theirs:
			merged[name] = s.theirs
		case s.theirs == s.base:
			merged[name] = s.ours
		case s.base.isRegular() && s.ours.isRegular() && s.theirs.isRegular():
			bases[name], ours[name], theirs[name] = s.base, s.ours, s.theirs
		default:
			conflicts = append(conflicts, name)
		}
	}
	if len(ours) == 0 {
		return merged, conflicts, nil
	}
	var trees []string
	for _, entries := range []map[string]entry{bases, ours, theirs} {
		tree, err := scratch.treeWith(ctx, "", entries)
		if err != nil {
			return nil, nil, err
		}
		trees = append(trees, tree)
	}
	tree, clashes, err := r.mergeTrees(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return nil, nil, err
	}
	changes, err := r.allChanges(ctx, trees[1], tree)
	maps.Copy(merged, ours)
	for _, c := range changes {
		merged[c.path] = c.after()
	}
	for _, name := range clashes {
		delete(merged, name)
	}
	return merged, append(conflicts, clashes...), err
}
