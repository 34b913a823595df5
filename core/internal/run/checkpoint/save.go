package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// largeBlob is the size from which a file is streamed, into a pack of its own.
	largeBlob = 4 << 20
	// readers is how many files are read at once, which matters on a cold disk.
	readers = 8
)

// A snapshot is a saved tree.
type snapshot struct {
	Tree  blob     `json:"tree"`
	Packs []packID `json:"packs"` // all that it needs
}

func (s *snapshot) root() *node { return &node{kind: folder, blob: s.Tree} }

// save stores what is new in a tree, and syncs it.
func (f *forest) save(ctx context.Context, root *node) (*snapshot, error) {
	pack := &packWriter{dir: f.dir}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	f.eachUnsaved(root, func(n *node) {
		if n.kind == file || n.kind == link {
			group.Go(func() error { return saveContent(ctx, pack, n) })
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
	return &snapshot{root.blob, slices.Sorted(maps.Keys(packs))}, pack.finish(err)
}

// eachUnsaved visits each folder after its children.
func (f *forest) eachUnsaved(n *node, visit func(*node)) {
	if n.saved() {
		return
	}
	for _, child := range n.children {
		f.eachUnsaved(child, visit)
	}
	visit(n)
}

func (f *forest) notePacks(n *node, packs map[packID]bool) {
	if n.saved() && !packs[n.blob.pack] {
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

func saveContent(ctx context.Context, pack *packWriter, n *node) error {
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
		return nil //nolint:nilerr // the run names it
	}
	defer opened.Close()
	if n.stamp.size < largeBlob {
		data := make([]byte, n.stamp.size)
		// If the size has changed since it was seen, so has the stamp, and the next scan reads the file again.
		read, err := opened.ReadAt(data, 0)
		if err != nil && err != io.EOF {
			n.kind = omittedFile
			return nil
		}
		return saveData(pack, n, data[:read])
	}
	// Git touches its packs, which are not worth a second copy.
	if n.former.is(file) && n.former.blob.size == n.stamp.size {
		sum := sha256.New()
		_, err := io.Copy(sum, interruptible{ctx, io.NewSectionReader(opened, 0, n.stamp.size)})
		if err == nil && bytes.Equal(sum.Sum(nil), n.former.blob.sum[:]) {
			n.blob = n.former.blob
			return nil
		}
	}
	n.blob, err = packAlone(ctx, pack.dir, io.NewSectionReader(opened, 0, n.stamp.size))
	return err
}
