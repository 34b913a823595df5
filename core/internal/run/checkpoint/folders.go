package checkpoint

import (
	"bytes"
	"os"
	"sync"
)

// mostOpenPacks is how many packs a folderCache keeps open. Most of a tree's folders lie in a few.
const mostOpenPacks = 32

// A folderCache has the folders that have been read from the packs. The trees of a workspace share most of their
// folders, so each is read once for all of them. An entry never becomes stale, since a blob never changes.
// It is safe for concurrent use.
type folderCache struct {
	dir string // of the packs

	mu       sync.Mutex
	children map[blob][]*node
	packs    map[packID]*os.File // nil once the cache is closed
}

// load returns the entries of a saved folder.
func (c *folderCache) load(b blob) ([]*node, error) {
	c.mu.Lock()
	children, known := c.children[b]
	c.mu.Unlock()
	if known {
		return children, nil
	}
	entries := bytes.NewBuffer(make([]byte, 0, min(b.size, smallFile)))
	var err error
	if pack := c.keepOpen(b.pack); pack != nil {
		err = b.copyFrom(entries, pack)
	} else {
		err = b.copyTo(entries, c.dir)
	}
	if err != nil {
		return nil, err
	}
	if children, err = decodeEntries(entries.Bytes()); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.children[b] = children
	return children, nil
}

// keepOpen returns a pack that stays open until the cache is closed, or nil.
func (c *folderCache) keepOpen(id packID) *os.File {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.packs[id] == nil && c.packs != nil && len(c.packs) < mostOpenPacks {
		c.packs[id], _ = os.Open(id.in(c.dir)) // the caller tries again, and gets the error
	}
	return c.packs[id]
}

// close closes the packs. Folders can still be loaded afterwards.
func (c *folderCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pack := range c.packs {
		pack.Close()
	}
	c.packs = nil
}
