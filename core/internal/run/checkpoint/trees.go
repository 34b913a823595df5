package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/fsutil/stoppable"
)

// trees reads and saves the trees of checkpoints. It loads their folders from the packs as they are needed. A part that cannot be
// read looks empty and sets fault, which a caller must check before it acts on a result. It is safe for concurrent
// use.
type trees struct {
	dir     string // of the packs
	folders *folderCache

	mu    sync.Mutex // guards fault
	fault error
}

// openTrees returns the trees of the packs in dir. The caller closes their folders.
func openTrees(dir string) *trees {
	return &trees{dir: dir, folders: &folderCache{dir: dir, children: map[blob][]*node{}, packs: map[packID]*os.File{}}}
}

func (f *trees) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fault == nil && err != nil {
		f.fault = fmt.Errorf("cannot read the checkpoint: %w", err)
	}
}

// failure returns fault, to a caller that is not alone.
func (f *trees) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fault
}

func (f *trees) copyTo(w io.Writer, n *node) error {
	if n.saved() {
		return n.blob.copyTo(w, f.dir)
	}
	_, err := w.Write(n.data)
	return err
}

// read returns a file's content or a link's target, and nothing for other nodes.
func (f *trees) read(n *node) []byte {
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
func (f *trees) text(n *node) string {
	if !n.is(file) || max(n.stamp.size, n.blob.size) > smallFile {
		return ""
	}
	return strings.TrimSpace(string(f.read(n)))
}

func (f *trees) load(n *node) ([]*node, error) {
	if !n.is(folder) {
		return nil, nil
	}
	if n.children != nil {
		return n.children, nil
	}
	return f.folders.load(n.blob)
}

// list returns a folder's children, and nothing for other nodes.
func (f *trees) list(n *node) []*node {
	children, err := f.load(n)
	f.fail(err)
	return children
}

// at returns the node at a path below n.
func (f *trees) at(n *node, name string) *node {
	for step := range strings.SplitSeq(name, "/") {
		if step != "" {
			n = find(f.list(n), step)
		}
	}
	return n
}

// with returns a copy of the folder n in which a path has child, or nothing if child is nil.
func (f *trees) with(n *node, name string, child *node) *node {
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
func (f *trees) names(folders ...*node) (names []string) {
	for _, n := range folders {
		for _, child := range f.list(n) {
			names = append(names, child.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// walk visits n and all below it, each folder before its children.
func (f *trees) walk(name string, n *node, visit func(name string, n *node)) {
	if n == nil {
		return
	}
	visit(name, n)
	for _, child := range f.list(n) {
		f.walk(path.Join(name, child.name), child, visit)
	}
}

// same reports whether two nodes have the same content and mode, whatever their times.
func (f *trees) same(a, b *node) bool {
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

const (
	// largeBlob is the size from which a file is streamed, into a pack of its own.
	largeBlob = 4 << 20
	// readers is how many files are read at once, which matters on a cold disk.
	readers = 8
	// batchSize is how many files of a folder one reader takes at a time.
	batchSize = 16
)

// A savedTree is all that a record needs to find a tree in the packs.
type savedTree struct {
	Tree  blob     `json:"tree"`
	Packs []packID `json:"packs"` // every pack that the tree needs
}

func (s *savedTree) root() *node { return &node{kind: folder, blob: s.Tree} }

// save stores what is new in a tree, and syncs it.
func (f *trees) save(ctx context.Context, root *node) (*savedTree, error) {
	pack := &packWriter{dir: f.dir}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	f.eachUnsaved(root, func(n *node) {
		unsaved := slices.DeleteFunc(slices.Clone(n.children), func(n *node) bool { return n.saved() || n.kind != file && n.kind != link })
		for siblings := range slices.Chunk(unsaved, batchSize) {
			group.Go(func() error { return saveSiblings(ctx, pack, siblings) })
		}
	})
	err := group.Wait()
	f.eachUnsaved(root, func(n *node) {
		if n.kind == folder && err == nil {
			err = saveData(pack, n, encodeEntries(n.children))
		}
	})
	packs := map[packID]bool{}
	f.notePacks(root, packs)
	if err == nil {
		err = f.fault
	}
	return &savedTree{root.blob, slices.Sorted(maps.Keys(packs))}, pack.finish(err)
}

// eachUnsaved visits the nodes that are not saved yet, each folder after its children.
func (f *trees) eachUnsaved(n *node, visit func(*node)) {
	if n.saved() {
		return
	}
	for _, child := range n.children {
		f.eachUnsaved(child, visit)
	}
	visit(n)
}

func (f *trees) notePacks(n *node, packs map[packID]bool) {
	if n.saved() {
		packs[n.blob.pack] = true
	}
	for _, child := range f.list(n) {
		f.notePacks(child, packs)
	}
}

func saveData(pack *packWriter, n *node, data []byte) (err error) {
	sum := sha256.Sum256(data)
	if n.former.is(n.kind) && n.former.blob.sum == sum {
		n.blob = n.former.blob
		return nil
	}
	n.blob, err = pack.add(data, sum)
	return err
}

// buffers has the *[]byte into which files are read.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// saveSiblings saves files and links of one folder. It opens that folder once, where each file's own path would take a
// call of the system for every step.
func saveSiblings(ctx context.Context, pack *packWriter, siblings []*node) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var near nearbyFolder
	defer near.close()
	for _, n := range siblings {
		if n.source != nil {
			n.source = new(near.shorten(*n.source))
		}
		if err := saveContent(ctx, pack, n, buffer); err != nil {
			return err
		}
	}
	return nil
}

func saveContent(ctx context.Context, pack *packWriter, n *node, buffer *[]byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if n.source == nil {
		return saveData(pack, n, bytes.Clone(n.data))
	}
	source := n.source
	n.source = nil
	opened, err := source.open()
	if err != nil {
		n.kind = omittedFile
		return nil //nolint:nilerr // the run reports it as omitted
	}
	defer opened.Close()
	if n.stamp.size < largeBlob {
		*buffer = slices.Grow((*buffer)[:0], int(n.stamp.size))
		data := (*buffer)[:n.stamp.size]
		// If the size has changed since it was seen, so has the stamp, and the next scan reads the file again.
		read, err := opened.ReadAt(data, 0)
		if err != nil && err != io.EOF {
			n.kind = omittedFile
			return nil
		}
		return saveData(pack, n, data[:read])
	}
	// A large file's time may change while its content does not, as with git's packs. Compare before storing it again.
	if n.former.is(file) && n.former.blob.size == n.stamp.size {
		sum := sha256.New()
		_, err := io.Copy(sum, stoppable.Reader(ctx, io.NewSectionReader(opened, 0, n.stamp.size)))
		if err == nil && bytes.Equal(sum.Sum(nil), n.former.blob.sum[:]) {
			n.blob = n.former.blob
			return nil
		}
	}
	n.blob, err = packAlone(ctx, pack.dir, io.NewSectionReader(opened, 0, n.stamp.size))
	return err
}
