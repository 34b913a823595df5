package checkpoint

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// A listing has, for each path of an index or a commit, its entries as "MODE OBJECT STAGE".
// A path with an unresolved conflict has several, with line ends between them.
type listing map[string]string

// listIndex also returns the flags, such as assume-unchanged, of the paths that have any.
func listIndex(g *scratch) (entries listing, flags map[string]byte, err error) {
	out, err := g.output("", "ls-files", "-z", "--stage", "-v")
	entries, flags = listing{}, map[string]byte{}
	for _, line := range fields(out) {
		entry, name, _ := strings.Cut(line[2:], "\t")
		entries[name] = strings.TrimPrefix(entries[name]+"\n"+entry, "\n")
		if line[0] != 'H' {
			flags[name] = line[0]
		}
	}
	return entries, flags, err
}

// mergeIndex returns the index for a git folder, or a worktree's folder in one.
func (g *gitMerger) mergeIndex(own trio) *node {
	index := g.down(own, "index")
	switch {
	case g.same(index.base, index.theirs), g.same(index.ours, index.theirs):
		return index.ours
	case index.base.omitted() || index.ours.omitted() || index.theirs.omitted():
		return index.ours
	case g.same(index.base, index.ours), !index.ours.is(file):
		return index.theirs
	}
	// Any git status rewrites the file, so only its entries tell whether the user has staged something.
	repo := g.objects.open()
	if repo == nil {
		return index.ours
	}
	var lists [3]listing
	var flags [3]map[string]byte
	var indexed *scratch
	for i, state := range []*node{own.base, own.theirs, own.ours} {
		var err error
		if indexed, err = repo.withIndex(g.forest, state); g.failed(err) {
			return index.ours
		}
		if lists[i], flags[i], err = listIndex(indexed); err != nil {
			lists[i] = nil
		}
	}
	base, theirs, ours := lists[0], lists[1], lists[2]
	switch {
	case ours == nil, base != nil && maps.Equal(base, ours) && maps.Equal(flags[0], flags[2]):
		return index.theirs
	case base == nil || theirs == nil || index.base == nil && index.theirs != nil: // the user has made a new one
		return index.ours
	}
	changes, clashes := g.mergeListings(base, ours, theirs)
	for _, name := range clashes {
		g.conflicts = append(g.conflicts, name+" in the index")
	}
	if len(changes) == 0 || g.failed(update(indexed, changes, g.usesSHA256(g.git.theirs))) {
		return index.ours
	}
	data, err := os.ReadFile(indexed.index)
	g.failed(err)
	merged := newFile("index", index.ours.perm, data)
	merged.stamp.mtime = index.ours.stamp.mtime
	return merged
}

// mergeListings returns the entries to change in ours, with "" for one to remove, and the paths that conflict.
func (g *gitMerger) mergeListings(base, ours, theirs listing) (changes listing, clashes []string) {
	changes = listing{}
	names := maps.Clone(base)
	maps.Copy(names, theirs)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		switch {
		case base[name] == theirs[name], ours[name] == theirs[name]:
		case base[name] == ours[name]:
			changes[name] = theirs[name]
		default:
			if changes[name] = g.mergeEntry(base[name], ours[name], theirs[name]); changes[name] == "" {
				clashes = append(clashes, name)
			}
		}
	}
	// A file that comes back would push out a folder of the user's, or the other way round.
	after := maps.Clone(ours)
	maps.Copy(after, changes)
	for name, entry := range after {
		for above := name; entry != "" && strings.Contains(above, "/"); {
			above = above[:strings.LastIndexByte(above, '/')]
			if after[above] != "" && !slices.Contains(clashes, above) {
				clashes = append(clashes, above)
			}
		}
	}
	return changes, clashes
}

// mergeEntry merges three versions of a regular file, and returns "" if it cannot.
func (g *gitMerger) mergeEntry(versions ...string) string {
	var modes [3]string
	var texts [3][]byte
	for i, entry := range versions {
		parts := strings.Fields(entry)
		if len(parts) != 3 || !strings.HasPrefix(parts[0], "100") || parts[2] != "0" {
			return ""
		}
		text, err := g.objects.scratch.output("", "cat-file", "blob", parts[1])
		if err != nil {
			return ""
		}
		modes[i], texts[i] = parts[0], []byte(text)
	}
	merged, clean := g.lines(texts[0], texts[1], texts[2])
	if !clean {
		return ""
	}
	object, err := g.objects.scratch.line(string(merged), "hash-object", "-w", "--no-filters", "--stdin")
	g.failed(err)
	if modes[0] == modes[1] {
		return modes[2] + " " + object + " 0"
	}
	return modes[1] + " " + object + " 0"
}

// update makes changes in the index of a scratch.
func update(g *scratch, changes listing, sha256 bool) error {
	none := strings.Repeat("0", 40)
	if sha256 {
		none = strings.Repeat("0", 64)
	}
	var removals, additions strings.Builder
	for name, entries := range changes {
		removals.WriteString("0 " + none + "\t" + name + "\x00")
		for entry := range strings.Lines(entries) {
			additions.WriteString(strings.TrimSpace(entry) + "\t" + name + "\x00")
		}
	}
	_, err := g.output(removals.String()+additions.String(), "update-index", "-z", "--index-info")
	return err
}
