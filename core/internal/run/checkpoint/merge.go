package checkpoint

import (
	"context"
	"path"
	"slices"
)

// mergeable is the size up to which two edits of a file are merged by lines.
const mergeable = 64 << 20

// versions are one path in three trees. A merge makes in ours the change that leads from base to
// theirs. For an undo, base is the run's end, ours the present and theirs the run's start.
type versions struct {
	path               string
	base, ours, theirs *node
}

// A merger merges the trees of a location. It changes nothing on disk.
type merger struct {
	*trees
	ctx      context.Context
	location location
	scanned  *node // the tree that is on disk
	// resuming says that ours is an undo that was cut off, in which a file may be missing or empty.
	resuming bool
	// forcing takes theirs at a conflict, and leaves git's folders alone. It is for a diff.
	forcing bool
	forced  []versions // the conflicts at which it has done so

	present   *viewer  // of ours
	files     *scratch // for merging files; nil until it is needed
	conflicts []string // the paths and refs that conflict, as the user sees them
	left      []string // what stays as it is, though base and theirs differ
	replayed  []string // the branches whose later commits were made again
	err       error
}

// run returns the merged tree, which is of no use if there are conflicts.
func (m *merger) run(base, ours, theirs *node) (*node, error) {
	m.present = m.viewer(m.location, ours)
	merged := m.merge(versions{"", base, ours, theirs})
	if m.files != nil {
		m.files.close()
		m.files = nil
	}
	if m.fault != nil {
		return nil, m.fault
	}
	return merged, m.err
}

// failed keeps the first error in m.err, and reports whether err is one.
func (m *merger) failed(err error) bool {
	if m.err == nil {
		m.err = err
	}
	return err != nil
}

func (m *merger) down(t versions, name string) versions {
	return versions{path.Join(t.path, name), m.at(t.base, name), m.at(t.ours, name), m.at(t.theirs, name)}
}

func (m *merger) merge(t versions) *node {
	isGit := t.path == gitName || path.Base(t.path) == ".git"
	switch {
	case isGit && m.forcing, m.same(t.base, t.theirs):
		return t.ours
	case t.base.omitted() || t.ours.omitted() || t.theirs.omitted():
		return m.leave(t)
	case isGit && (t.ours.is(folder) || t.theirs.is(folder)):
		return m.repository(t)
	}
	return m.plain(t, m.merge)
}

// leave handles a path that a checkpoint omits, and that so cannot be merged. It keeps ours, and notes the path in
// m.left.
func (m *merger) leave(t versions) *node {
	if t.ours == nil && t.theirs == nil {
		return nil
	}
	if m.forcing {
		return t.theirs
	}
	shown := t.ours
	if shown == nil {
		shown = t.theirs
	}
	m.left = append(m.left, m.location.named(t.path, shown))
	return t.ours
}

// plain merges a path as an ordinary file or folder. It calls child for each entry of a folder.
func (m *merger) plain(t versions, child func(versions) *node) *node {
	if m.resuming && (t.ours == nil && !t.theirs.is(folder) || t.ours.is(file) && t.ours.blob.size == 0) {
		return t.theirs
	}
	untouched := m.same(t.base, t.ours)
	switch {
	case t.theirs.is(folder) && (t.ours.is(folder) || t.ours == nil || untouched):
		if t.ours == nil && t.base != nil && !t.base.is(folder) && !m.resuming {
			return m.conflict(t)
		}
		return m.folder(t, child)
	case t.ours.is(folder) && t.base.is(folder): // theirs has no folder here, so it is to be removed
		rest := m.folder(t, child)
		if len(rest.children) == 0 {
			return t.theirs
		}
		if t.theirs != nil {
			return m.conflict(t)
		}
		return rest
	case untouched:
		return t.theirs
	case m.same(t.ours, t.theirs):
		return t.ours
	case t.base.is(file) && t.ours.is(file) && t.theirs.is(file):
		return m.file(t)
	}
	return m.conflict(t)
}

func (m *merger) folder(t versions, child func(versions) *node) *node {
	var children []*node
	for _, name := range m.names(t.base, t.ours, t.theirs) {
		children = append(children, child(m.down(t, name)))
	}
	merged := m.rebuilt(t, children)
	if t.ours == nil && t.base.is(folder) && len(merged.children) == 0 {
		return nil // the user has removed it
	}
	return merged
}

// rebuilt returns the folder of t with these children.
func (m *merger) rebuilt(t versions, children []*node) *node {
	from := t.ours
	if t.theirs.is(folder) && (!t.ours.is(folder) || m.resuming || t.base.is(folder) && t.base.perm == t.ours.perm) {
		from = t.theirs
	}
	return newFolder(from.name, from.perm, children)
}

func (m *merger) file(t versions) *node {
	merged := *t.ours
	switch {
	case t.base.blob.sum == t.ours.blob.sum:
		merged = *t.theirs
	case t.base.blob.sum == t.theirs.blob.sum, t.ours.blob.sum == t.theirs.blob.sum:
	case max(t.base.blob.size, t.ours.blob.size, t.theirs.blob.size) > mergeable:
		return m.conflict(t)
	default:
		text, clean := m.lines(m.read(t.base), m.read(t.ours), m.read(t.theirs))
		if !clean {
			return m.conflict(t)
		}
		merged = *newFile(t.ours.name, 0, text)
	}
	// Each bit of the mode is the user's if the user has changed it.
	changed := t.base.perm ^ t.ours.perm
	merged.perm = t.ours.perm&changed | t.theirs.perm&^changed
	return &merged
}

func (m *merger) lines(base, ours, theirs []byte) (merged []byte, clean bool) {
	var err error
	if m.files == nil {
		m.files, err = m.newScratch(m.ctx, false)
		if m.failed(err) {
			return nil, false
		}
	}
	merged, clean, err = m.files.mergeText(base, ours, theirs)
	m.failed(err)
	return merged, clean
}

func (m *merger) conflict(t versions) *node {
	switch {
	case m.forcing:
		m.forced = append(m.forced, t)
		return t.theirs
	case m.isByproduct(t):
		return m.leave(t)
	}
	m.conflicts = append(m.conflicts, m.location.shown(t.path))
	return t.ours
}

// isByproduct reports whether a conflicting path is likely a cache or a build's output, which should not stop an
// undo. That is an ignored path that lies in an ignored folder, or was no small text file at the run's start.
func (m *merger) isByproduct(t versions) bool {
	if inGit(t.path) {
		return false
	}
	seen := m.present.at(m.location.shown(t.path))
	if !seen.hidden() {
		return false
	}
	return !seen.newlyIgnored || !t.theirs.is(file) || t.theirs.blob.size > smallFile || slices.Contains(m.read(t.theirs), 0)
}
