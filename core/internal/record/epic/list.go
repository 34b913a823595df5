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
	"hmz.local/sdk/plugin/failure"
)

// All yields a workspace's epics, or every workspace's for "", newest first.
// It reads each only when asked, and passes over one that cannot be read.
func All(workspace string) (iter.Seq[Summary], error) { return all(workspace, Open) }

// Heads is [All] for a caller that needs only each epic's name, folder and beginning. It is as quick for a long run as for a short one.
func Heads(workspace string) (iter.Seq[Summary], error) { return all(workspace, openHead) }

func all(workspace string, open func(dir string) (Summary, error)) (iter.Seq[Summary], error) {
	dirs, err := folders(workspace)
	if err != nil {
		return nil, err
	}
	return func(yield func(Summary) bool) {
		for dir := range dirs {
			if s, err := open(dir); err == nil && s.ranIn(workspace) && !yield(s) {
				return
			}
		}
	}, nil
}

// Live returns those of [All] that are running, and reads no other.
func Live(workspace string) (live []Summary, err error) {
	dirs, err := folders(workspace)
	if err != nil {
		return nil, err
	}
	for dir := range dirs {
		if !IsHeld(dir) {
			continue
		}
		if s, err := Open(dir); err == nil && s.State == Running && s.ranIn(workspace) {
			live = append(live, s)
		}
	}
	return live, nil
}

// Find returns the epic of workspace that name picks out: by its whole name,
// by a prefix of it, or by the hex digits at its end. An empty name is the
// newest. The error for no match is a [failure.NotFound].
func Find(workspace, name string) (Summary, error) { return findBy(workspace, name, Open) }

// FindHead is [Find] in every workspace, for a caller that needs only what [Heads] gives.
func FindHead(name string) (Summary, error) { return findBy("", name, openHead) }

func findBy(workspace, name string, open func(dir string) (Summary, error)) (Summary, error) {
	dirs, err := folders(workspace)
	if err != nil {
		return Summary{}, err
	}
	var found []Summary
	var damage error
	for dir := range dirs {
		if !matches(filepath.Base(dir), name) {
			continue
		}
		s, err := open(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			damage = err
		case !s.ranIn(workspace):
		case name == "" || name == s.Name:
			return s, nil
		default:
			found = append(found, s)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Summary{}, fmt.Errorf("%q fits %d epics, such as %s and %s; give more of the name",
			name, len(found), found[0].Name, found[1].Name)
	case damage != nil:
		return Summary{}, damage
	}
	return findElsewhere(workspace, name)
}

func matches(epic, typed string) bool {
	epic, typed = strings.ToLower(epic), strings.ToLower(typed)
	return strings.HasPrefix(epic, typed) || strings.HasSuffix(epic, "-"+typed)
}

// findElsewhere returns an epic of the folder that has become workspace, or says why there is none.
func findElsewhere(workspace, name string) (Summary, error) {
	if name == "" {
		return Summary{}, failure.New(failure.NotFound, "no run is recorded here yet; start one with `hmz exec`")
	}
	if workspace != "" {
		s, err := Find("", name)
		switch {
		case err != nil:
		case s.MovedTo(workspace):
			return s, nil
		case s.WorkspaceIsGone() && !s.Imported:
			return Summary{}, failure.New(failure.NotFound, "that epic belongs to another workspace: %s", s.HowToMove(workspace))
		default:
			return Summary{}, failure.New(failure.NotFound, "epic %s belongs to another workspace; run this in %q", s.Name, s.Began.Workspace)
		}
	}
	return Summary{}, failure.New(failure.NotFound, "no epic is named %q; `hmz epic list` shows the names", name)
}

// ranIn tells apart workspaces that share a key. The conversion replaces
// invalid UTF-8 just as writing the record did.
func (s Summary) ranIn(workspace string) bool {
	return workspace == "" || s.Began.Workspace == string([]rune(workspace))
}

// A Query picks a page of epics. An empty string leaves none out.
type Query struct {
	Workspace, State, Flow string
	// Words must all be in the name, flow, task, workspace, reason or agents, in any case.
	Words string
	// Before picks only epics older than the one named. Unlike Offset, it does not shift when a new run begins.
	Before        string
	Offset, Limit int
}

// Page returns the epics that q picks, newest first, and whether more follow.
// It stops reading at the first match after the page.
func Page(q Query) (page []Summary, more bool, err error) {
	dirs, err := folders(q.Workspace)
	if err != nil {
		return nil, false, err
	}
	words := strings.Fields(strings.ToLower(q.Words))
	for dir := range dirs {
		if q.Before != "" && filepath.Base(dir) >= q.Before || q.State == Running && !IsHeld(dir) {
			continue
		}
		s, err := Open(dir)
		switch {
		case err != nil, !s.ranIn(q.Workspace), !s.mentions(words):
		case q.State != "" && s.State != q.State, q.Flow != "" && s.Began.Flow != q.Flow:
		case q.Offset > 0:
			q.Offset--
		case len(page) == q.Limit:
			return page, true, nil
		default:
			page = append(page, s)
		}
	}
	return page, false, nil
}

func (s Summary) mentions(words []string) bool {
	if len(words) == 0 {
		return true
	}
	parts := []string{s.Name, s.Began.Flow, s.Began.Task, s.Began.Workspace, s.Reason}
	for _, a := range s.Began.Agents {
		parts = append(parts, a.Role, a.CLI, a.Model, a.Account)
	}
	text := strings.ToLower(strings.Join(parts, "\n"))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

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
	listed := make([]listing, len(keys.names))
	for i, key := range keys.names {
		listed[i], _ = readListing(filepath.Join(epics, key)) // one unreadable workspace hides no other
	}
	return merged(listed), err
}

// merged yields the folders of several listings, newest first. It merges lazily, so
// a caller that wants only the newest few pays only for those.
func merged(listed []listing) iter.Seq[string] {
	return func(yield func(string) bool) {
		var queue []listing // by their last names
		add := func(s listing) {
			if len(s.names) > 0 {
				at, _ := slices.BinarySearchFunc(queue, s.last(), func(other listing, name string) int { return strings.Compare(other.last(), name) })
				queue = slices.Insert(queue, at, s)
			}
		}
		for _, s := range listed {
			add(s)
		}
		for len(queue) > 0 {
			top := queue[len(queue)-1]
			if !yield(filepath.Join(top.dir, top.last())) {
				return
			}
			queue = queue[:len(queue)-1]
			top.names = top.names[:len(top.names)-1]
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
