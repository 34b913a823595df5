package checkpoint

import (
	"bytes"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A gitMerger merges one git folder by what its files mean: refs one by one, the index by
// its entries, and objects by adding what is missing.
type gitMerger struct {
	*merger
	git      versions
	worktree string // where the workspace's HEAD and index are in it
	objects  *objects
}

// repository merges a .git that is a folder in ours or in theirs.
func (m *merger) repository(t versions) *node {
	g := &gitMerger{merger: m, git: t, objects: &objects{trees: m.trees, ctx: m.ctx, git: t, onDisk: m.location.onDisk(t.path), scanned: m.at(m.scanned, t.path)}}
	defer g.objects.close()
	if t.path == gitName {
		g.worktree = string(m.location.Worktree)
	}
	switch {
	case !t.theirs.is(folder): // the run made it
		unused := t.base.is(folder) && maps.Equal(m.refsOf(t.base, ""), m.refsOf(t.ours, ""))
		if !unused && !m.resuming {
			return m.conflict(t)
		}
		return m.plain(versions{t.path, t.ours, t.ours, t.theirs}, m.without)
	case t.ours.is(folder):
		return g.merge()
	case m.same(t.base, t.ours), m.resuming && t.ours == nil:
		return m.plain(versions{t.path, nil, nil, t.theirs}, m.restored)
	}
	return m.conflict(t)
}

// without merges a git folder that the run made: it removes all of it that a checkpoint has kept.
func (m *merger) without(t versions) *node {
	if t.ours.omitted() {
		return m.leave(t)
	}
	return m.plain(t, m.without)
}

// restored merges a git folder that the run deleted: it brings it back, less the lock files that were in it.
func (m *merger) restored(t versions) *node {
	switch {
	case t.theirs.omitted():
		return m.leave(t)
	case strings.HasSuffix(t.path, ".lock") && t.theirs.is(file):
		return nil
	}
	return m.plain(t, m.restored)
}

func (g *gitMerger) merge() *node {
	merged := g.mergeRefs(g.folder(g.git, g.entry))
	own := g.down(g.git, g.worktree)
	if g.at(merged, g.worktree).is(folder) {
		merged = g.with(merged, path.Join(g.worktree, "index"), g.mergeIndex(own))
	}
	for name, data := range g.objects.made() {
		if g.at(merged, name) == nil {
			merged = g.with(merged, name, newFile(path.Base(name), 0o444, data))
		}
	}
	g.failed(g.objects.err)
	return merged
}

// sharedNames are the entries of a git folder that belong to no one worktree.
var sharedNames = []string{"config", "hooks", "info", "shallow", "refs", "packed-refs", "reftable", "logs", "objects", "lfs", "worktrees"}

var objectName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(objects/[0-9a-f]{2}/[0-9a-f]{38,62}|objects/pack/[^/]+\.(pack|idx|promisor)|lfs/objects/.*|(worktrees/[^/]+/)?sharedindex\.[0-9a-f]+)$`)
})

// entry merges one path in the git folder. It leaves refs and the index as they are in ours, for mergeRefs and
// mergeIndex.
func (g *gitMerger) entry(t versions) *node {
	name := strings.TrimPrefix(t.path, g.git.path+"/")
	own := strings.TrimPrefix(name, g.worktree+"/")
	first, _, _ := strings.Cut(name, "/")
	holdsObjects := first == "objects" || first == "lfs"
	switch {
	case t.base.omitted() || t.ours.omitted() || t.theirs.omitted():
		if g.same(t.base, t.theirs) || holdsObjects && t.ours != nil {
			return t.ours
		}
		return g.leave(t)
	case objectName().MatchString(name) && !t.theirs.is(folder):
		// An object never goes, since later commits and other worktrees may need it. One that
		// the user's git gc has dropped comes back, since the refs that come back need it.
		if t.theirs == nil || t.ours != nil && g.same(t.base, t.theirs) {
			return t.ours
		}
		return t.theirs
	case holdsObjects && t.theirs.is(folder) && (t.ours == nil || t.ours.is(folder)):
		return g.folder(t, g.entry)
	case g.same(t.base, t.theirs):
		return t.ours
	case strings.HasSuffix(name, ".lock") && t.theirs.is(file):
		return t.ours
	case g.isOthers(name):
		// Another worktree may be in use, so its state comes back only if it was destroyed.
		state := g.git.ours
		if first == "worktrees" {
			state = t.ours
		}
		if !g.at(state, "HEAD").is(file) && t.theirs != nil && (t.ours == nil || g.same(t.base, t.ours)) {
			return t.theirs
		}
		return t.ours
	case first == "modules" && g.at(t.theirs, "HEAD").is(file) && g.at(t.theirs, "objects").is(folder):
		return g.repository(t)
	case (own == "index" || own == "HEAD" || name == "packed-refs" || first == "refs") && !t.ours.is(folder) && !t.theirs.is(folder):
		return t.ours
	case t.ours.is(folder) || t.theirs.is(folder):
		return g.plain(t, g.entry)
	case g.same(t.base, t.ours):
		return t.theirs
	case strings.HasPrefix(own, "logs/"):
		return g.reflog(t)
	case first == "config" || first == "hooks" || first == "reftable" || name == "shallow" || name == "info/exclude" || name == "info/attributes":
		return g.plain(t, g.entry)
	case g.resuming && t.ours == nil:
		return t.theirs
	}
	return t.ours // such as COMMIT_EDITMSG, which the user's git has written since
}

// isOthers reports whether a path is the state of a worktree other than the workspace.
func (g *gitMerger) isOthers(name string) bool {
	if path.Dir(name) == "worktrees" {
		return name != g.worktree
	}
	return g.worktree != "" && (name == "logs/HEAD" || path.Dir(name) == "." && !slices.Contains(sharedNames, name))
}

// reflog returns the reflog of theirs, with the lines that ours has added since base. The list of stashes is such
// a log.
func (g *gitMerger) reflog(t versions) *node {
	since, grown := bytes.CutPrefix(g.read(t.ours), g.read(t.base))
	if !grown || !t.ours.is(file) || g.resuming {
		return t.ours
	}
	return newFile(t.ours.name, t.ours.perm, slices.Concat(g.read(t.theirs), since))
}

// A listing has, for each path of an index or a commit, its entries as "MODE OBJECT STAGE".
// A path with an unresolved conflict has several, with line ends between them.
type listing map[string]string

// listIndex returns the entries of a scratch repository's index, and the flags, such as assume-unchanged, of the
// paths that have any.
func listIndex(g *scratch) (entries listing, flags map[string]byte, err error) {
	out, err := g.output("", "ls-files", "-z", "--stage", "-v")
	entries = listing{}
	flags = map[string]byte{}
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
func (g *gitMerger) mergeIndex(own versions) *node {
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
		indexed, err = repo.withIndex(g.trees, state)
		if g.failed(err) {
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
	case base == nil || theirs == nil || index.base == nil && index.theirs != nil: // the user has made a new index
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
			changes[name] = g.mergeEntry(base[name], ours[name], theirs[name])
			if changes[name] == "" {
				clashes = append(clashes, name)
			}
		}
	}
	// It is also a conflict if the result has a path as both a file and a folder.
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
func (g *gitMerger) mergeEntry(entries ...string) string {
	var modes [3]string
	var texts [3][]byte
	for i, entry := range entries {
		parts := strings.Fields(entry)
		if len(parts) != 3 || !strings.HasPrefix(parts[0], "100") || parts[2] != "0" {
			return ""
		}
		text, err := g.objects.scratch.output("", "cat-file", "blob", parts[1])
		if err != nil {
			return ""
		}
		modes[i] = parts[0]
		texts[i] = []byte(text)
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
