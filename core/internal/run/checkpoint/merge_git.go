package checkpoint

import (
	"bytes"
	"maps"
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
	git      trio
	worktree string // where the workspace's HEAD and index are in it
	objects  *objects
}

// repository merges a .git that is a folder in ours or in theirs.
func (m *merger) repository(t trio) *node {
	g := &gitMerger{merger: m, git: t, objects: &objects{forest: m.forest, ctx: m.ctx, git: t, onDisk: m.site.onDisk(t.path), scanned: m.at(m.scanned, t.path)}}
	defer g.objects.close()
	if t.path == gitName {
		g.worktree = string(m.site.Worktree)
	}
	switch {
	case !t.theirs.is(folder): // the run made it
		unused := t.base.is(folder) && maps.Equal(m.refsOf(t.base, ""), m.refsOf(t.ours, ""))
		if !unused && !m.resuming {
			return m.conflict(t)
		}
		return m.plain(trio{t.path, t.ours, t.ours, t.theirs}, m.without)
	case t.ours.is(folder):
		return g.merge()
	case m.same(t.base, t.ours), m.resuming && t.ours == nil:
		return m.plain(trio{t.path, nil, nil, t.theirs}, m.restored)
	}
	return m.conflict(t)
}

// without removes all that a checkpoint has kept.
func (m *merger) without(t trio) *node {
	if t.ours.omitted() {
		return m.leave(t)
	}
	return m.plain(t, m.without)
}

// restored brings a part of a git folder back, less the locks that some git held at the time.
func (m *merger) restored(t trio) *node {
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

// entry merges one path in the git folder, but for the content of refs and of the index.
func (g *gitMerger) entry(t trio) *node {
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

// reflog keeps the lines that were added since. The list of stashes is such a log.
func (g *gitMerger) reflog(t trio) *node {
	since, grown := bytes.CutPrefix(g.read(t.ours), g.read(t.base))
	if !grown || !t.ours.is(file) || g.resuming {
		return t.ours
	}
	return newFile(t.ours.name, t.ours.perm, slices.Concat(g.read(t.theirs), since))
}
