package checkpoint

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
)

// A forest reads trees, whose folders it loads from the packs as they are needed.
// A part that cannot be read looks empty and sets fault, which a caller checks
// before it acts on a result. It is safe for concurrent use.
type forest struct {
	dir string // of the packs

	mu    sync.Mutex // guards fault, and the children of saved nodes
	fault error
}

func (f *forest) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fault == nil && err != nil {
		f.fault = fmt.Errorf("cannot read the checkpoint: %w", err)
	}
}

func (f *forest) copyTo(w io.Writer, n *node) error {
	if n.saved() {
		return n.blob.copyTo(w, f.dir)
	}
	_, err := w.Write(n.data)
	return err
}

// read returns a file's content or a link's target, and nothing for other nodes.
func (f *forest) read(n *node) []byte {
	if !n.is(file) && !n.is(link) {
		return nil
	}
	if n.source != nil {
		return n.source.read(n.stamp.size)
	}
	var content bytes.Buffer
	f.fail(f.copyTo(&content, n))
	return content.Bytes()
}

// text returns a small file's content, less the space around it.
func (f *forest) text(n *node) string {
	if !n.is(file) || max(n.stamp.size, n.blob.size) > smallFile {
		return ""
	}
	return strings.TrimSpace(string(f.read(n)))
}

func (f *forest) load(n *node) ([]*node, error) {
	if !n.is(folder) {
		return nil, nil
	}
	f.mu.Lock()
	children := n.children
	f.mu.Unlock()
	if children != nil {
		return children, nil
	}
	entries := bytes.NewBuffer(make([]byte, 0, min(n.blob.size, smallFile)))
	if err := n.blob.copyTo(entries, f.dir); err != nil {
		return nil, err
	}
	children, err := decodeEntries(entries.Bytes())
	f.mu.Lock()
	defer f.mu.Unlock()
	n.children = children
	return children, err
}

// list returns a folder's children, and nothing for other nodes.
func (f *forest) list(n *node) []*node {
	children, err := f.load(n)
	f.fail(err)
	return children
}

// at returns the node at a path below n.
func (f *forest) at(n *node, name string) *node {
	for step := range strings.SplitSeq(name, "/") {
		if step != "" {
			n = find(f.list(n), step)
		}
	}
	return n
}

// with returns the folder n with another node, or none, at a path below it.
func (f *forest) with(n *node, name string, child *node) *node {
	first, rest, deeper := strings.Cut(name, "/")
	if deeper {
		between := f.at(n, first)
		if !between.is(folder) && child == nil {
			return n
		}
		if !between.is(folder) {
			between = newFolder(first, n.perm, nil)
		}
		child = f.with(between, rest, child)
	}
	others := slices.DeleteFunc(slices.Clone(f.list(n)), func(other *node) bool { return other.name == first })
	return newFolder(n.name, n.perm, append(others, child))
}

// names returns the names in any of the folders, sorted.
func (f *forest) names(folders ...*node) (names []string) {
	for _, n := range folders {
		for _, child := range f.list(n) {
			names = append(names, child.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// walk visits n and all below it, each folder before its children.
func (f *forest) walk(name string, n *node, visit func(name string, n *node)) {
	if n == nil {
		return
	}
	visit(name, n)
	for _, child := range f.list(n) {
		f.walk(path.Join(name, child.name), child, visit)
	}
}

// same reports whether two nodes have the same content and mode, whatever their times.
func (f *forest) same(a, b *node) bool {
	switch {
	case a == b:
		return true
	case a == nil || b == nil || a.kind != b.kind || a.perm != b.perm:
		return false
	case a.kind == omittedFile:
		return a.stamp.size == b.stamp.size && a.stamp.mtime == b.stamp.mtime
	case a.kind != folder:
		return a.blob.sum == b.blob.sum
	case a.saved() && b.saved() && a.blob.sum == b.blob.sum:
		return true
	}
	return slices.EqualFunc(f.list(a), f.list(b), func(a, b *node) bool { return a.name == b.name && f.same(a, b) })
}
