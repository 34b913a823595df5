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

// settled is how old a folder's time must be before it is sure to change with
// the next entry. Some file systems keep it to 2 s.
const settled = 3 * time.Second

// shelves has the last reading of each folder, for a process that lists again and again.
var shelves sync.Map

// A shelf is the folders in dir, in the order of their names.
type shelf struct {
	dir   string
	names []string // shared, so never written to
	as    fs.FileInfo
}

func (s shelf) last() string { return s.names[len(s.names)-1] }

// folders yields the folders that may be epics of workspace, newest first.
func folders(workspace string) (iter.Seq[string], error) {
	epics, err := root()
	if err != nil {
		return nil, err
	}
	if workspace != "" {
		only, err := readShelf(filepath.Join(epics, paths.Key(workspace)))
		return merged([]shelf{only}), err
	}
	keys, err := readShelf(epics)
	all := make([]shelf, len(keys.names))
	for i, key := range keys.names {
		all[i], _ = readShelf(filepath.Join(epics, key)) // one unreadable workspace hides no other
	}
	return merged(all), err
}

// merged does no work for the folders that are not asked for.
func merged(all []shelf) iter.Seq[string] {
	return func(yield func(string) bool) {
		var queue []shelf // by their last names
		add := func(s shelf) {
			if len(s.names) > 0 {
				at, _ := slices.BinarySearchFunc(queue, s.last(), func(other shelf, name string) int { return strings.Compare(other.last(), name) })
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

func readShelf(dir string) (shelf, error) {
	s := shelf{dir: dir}
	if err := s.read(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return shelf{}, fmt.Errorf("cannot list the epics: %w", err)
	}
	return s, nil
}

func (s *shelf) read() error {
	folder, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if s.as, err = folder.Stat(); err != nil {
		return err
	}
	if kept, ok := shelves.Load(s.dir); ok {
		if kept := kept.(shelf); os.SameFile(kept.as, s.as) && kept.as.ModTime().Equal(s.as.ModTime()) {
			s.names = kept.names
			return nil
		}
	}
	lasting := time.Since(s.as.ModTime()) > settled
	entries, err := folder.ReadDir(-1)
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			s.names = append(s.names, entry.Name())
		}
	}
	slices.Sort(s.names)
	if lasting && err == nil {
		shelves.Store(s.dir, *s)
	}
	return err
}
