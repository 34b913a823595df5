package epic

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/config/paths"
)

// settled is how old a folder's modification time must be for its listing to be cached.
// Some file systems round times to 2 s, so a newer time may not change with a new entry.
const settled = 3 * time.Second

// listings caches each folder's listing by its path, since the interfaces list again and again.
var listings sync.Map

// A listing holds the sorted names of the folders in dir.
type listing struct {
	dir   string
	names []string // shared, so never written to
	info  fs.FileInfo
}

func (s listing) last() string { return s.names[len(s.names)-1] }

// folders yields the folders that may be epics of workspace, newest first.
func folders(workspace string) (iter.Seq[string], error) {
	epics, err := root()
	if err != nil {
		return nil, err
	}
	if workspace != "" {
		only, err := readListing(filepath.Join(epics, paths.Key(workspace)))
		return merged([]listing{only}), err
	}
	keys, err := readListing(epics)
	all := make([]listing, len(keys.names))
	for i, key := range keys.names {
		all[i], _ = readListing(filepath.Join(epics, key)) // one unreadable workspace hides no other
	}
	return merged(all), err
}

// merged yields the folders of several listings, newest first. It merges lazily, so
// a caller that wants only the newest few pays only for those.
func merged(all []listing) iter.Seq[string] {
	return func(yield func(string) bool) {
		var queue []listing // by their last names
		add := func(s listing) {
			if len(s.names) > 0 {
				at, _ := slices.BinarySearchFunc(queue, s.last(), func(other listing, name string) int { return strings.Compare(other.last(), name) })
				queue = slices.Insert(queue, at, s)
			}
		}
		for _, s := range all {
			add(s)
		}
		for len(queue) > 0 {
			top := queue[len(queue)-1]
			if !yield(filepath.Join(top.dir, top.last())) {
				return
			}
			queue, top.names = queue[:len(queue)-1], top.names[:len(top.names)-1]
			add(top)
		}
	}
}

func readListing(dir string) (listing, error) {
	s := listing{dir: dir}
	if err := s.read(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return listing{}, fmt.Errorf("cannot list the epics: %w", err)
	}
	return s, nil
}

func (s *listing) read() error {
	folder, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if s.info, err = folder.Stat(); err != nil {
		return err
	}
	if kept, ok := listings.Load(s.dir); ok {
		if kept := kept.(listing); os.SameFile(kept.info, s.info) && kept.info.ModTime().Equal(s.info.ModTime()) {
			s.names = kept.names
			return nil
		}
	}
	cacheable := time.Since(s.info.ModTime()) > settled
	entries, err := folder.ReadDir(-1)
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			s.names = append(s.names, entry.Name())
		}
	}
	slices.Sort(s.names)
	if cacheable && err == nil {
		listings.Store(s.dir, *s)
	}
	return err
}
