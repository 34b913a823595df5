package watch

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// SmallTree is how many entries a tree may have for a look at all of them to cost less than the start of a process.
const SmallTree = 1000

// A Tree remembers the stamps of all that lies under a folder. It follows no link, and enters no repository
// but the root's own. It is not safe for concurrent use, and its owner closes it.
type Tree struct {
	// Root is the folder's path.
	Root string
	// Except are the names in the root that do not count.
	Except []string
	// Ignored returns those of some folders whose content does not count. It is asked only once
	// the tree is no longer small. Its answers stand until [Tree.Reconsider].
	Ignored func(ctx context.Context, folders []string) ([]string, error)

	top      *folder
	size     int  // in entries
	unasked  int  // how many entries have been found since Ignored was last asked
	scans    int  // how many have been completed
	unsure   bool // the next scan must say that anything may have changed
	listener *listener
	deaf     bool      // events have failed this tree, and are not tried again
	looked   time.Time // when the last thorough scan ended
	trusted  time.Time // when the last scan began, if it relied on events
}

// Changes are what a scan has found. Paths are relative to the root.
type Changes struct {
	// All says that anything may have changed.
	All bool
	// Paths are the files that may have changed, and the folders under which anything may have. A nested
	// repository, and a folder that cannot be read or is not on a local file system, is always among them.
	Paths []string
	// HasNewFolder says that a folder among Paths has been listed for the first time. See [Tree.Confirm].
	HasNewFolder bool
	// Missed are the files among Paths that had changed before the last quick scan, without an event.
	Missed []string
	// Backdated are the files among Paths that have kept their size, and an mtime from an earlier second
	// than the change. A tool that counts whole seconds, as git may, can take them for unchanged.
	Backdated []string
}

// None reports whether nothing has changed.
func (c Changes) None() bool { return !c.All && len(c.Paths) == 0 }

// An Effort says how a scan may save time.
type Effort int

const (
	// Thorough looks at every file.
	Thorough Effort = iota
	// Quick looks only into the folders that have had events, if the tree is large, has been scanned a few
	// times, and had a thorough scan within maxTrust. What it misses, the next thorough scan finds.
	Quick
	// IfSmall is Thorough, but gives up on a tree that is not small.
	IfSmall
)

// maxTrust is for how long events may stand in for a look at every file.
const maxTrust = time.Second

// Size returns about how many files and folders the last scan found. It is 0 if that gave up.
func (t *Tree) Size() int { return t.size }

// Scan returns what has changed since the last scan. After an error, or if there was none, that is all.
func (t *Tree) Scan(ctx context.Context, effort Effort) (Changes, error) {
	s := t.newScan()
	s.changes.All = t.unsure || t.top == nil
	t.unsure = false
	if t.top == nil {
		t.top = &folder{path: ".", asked: true}
	}
	s.thorough = !t.listen() || effort != Quick || s.began.Sub(t.looked) > maxTrust
	s.trusted, t.trusted = t.trusted, time.Time{}
	isThorough := s.thorough
	err := t.complete(ctx, s, effort)
	if isThorough {
		t.looked = time.Now()
	} else {
		t.trusted = s.began
	}
	if len(s.changes.Missed) > 0 {
		t.deaf = true
	}
	slices.Sort(s.changes.Paths)
	s.changes.Paths = slices.Compact(s.changes.Paths)
	return s.changes, err
}

// listen takes in the kernel's events, and reports whether they cover the time since the last scan.
func (t *Tree) listen() bool {
	const scansBefore = 2 // so that a short run pays for no watches
	if t.listener == nil {
		if !t.deaf && t.size > SmallTree && t.scans >= scansBefore {
			t.listener = newListener()
		}
		return false
	}
	if t.deaf || t.listener.failed {
		t.deaf = true
		t.Close()
		return false
	}
	return t.listener.stir()
}

// complete runs a scan. New folders are listed in ever larger batches, and Ignored is asked after
// each, so that little of a folder like node_modules is ever read.
func (t *Tree) complete(ctx context.Context, s *scan, effort Effort) error {
	for batch := SmallTree; ; batch *= 8 {
		s.pass(ctx, batch)
		t.size = t.top.size + 1
		t.unasked += s.found
		isUnfinished := s.unfinished.Load()
		if ctx.Err() != nil || effort == IfSmall && (isUnfinished || t.unasked > SmallTree) {
			s.changes.All = true
			t.forget()
			return context.Cause(ctx)
		}
		if isUnfinished || t.unasked > SmallTree {
			if err := t.ask(ctx, func(f *folder) bool { return !f.asked }); err != nil {
				s.changes.All = true
				return err
			}
		}
		if !isUnfinished {
			t.scans++
			return nil
		}
		s.thorough = false
	}
}

// Reconsider asks Ignored again, after its rules have changed. It does not say what
// has changed meanwhile, so the caller must then take it that anything has.
func (t *Tree) Reconsider(ctx context.Context) error {
	if t.top == nil {
		return nil
	}
	if err := t.ask(ctx, func(f *folder) bool { return f.asked && f != t.top }); err != nil {
		return err
	}
	return t.complete(ctx, t.newScan(), Thorough)
}

// ask puts the chosen folders to Ignored.
func (t *Tree) ask(ctx context.Context, chosen func(*folder) bool) error {
	var paths []string
	folders := map[string]*folder{}
	t.top.each(func(f *folder) {
		if chosen(f) {
			paths = append(paths, f.path)
			folders[f.path] = f
		}
	})
	t.unasked = 0
	if len(paths) == 0 {
		return nil
	}
	ignored, err := t.Ignored(ctx, paths)
	if err != nil {
		t.forget()
		return err
	}
	for _, path := range ignored {
		if f, isAsked := folders[path]; isAsked {
			t.ignore(f)
			delete(folders, path)
		}
	}
	for _, f := range folders {
		f.asked = true
		if f.ignored {
			f.ignored = false
			f.stir()
		}
	}
	return nil
}

func (t *Tree) ignore(f *folder) {
	if t.listener != nil {
		f.each(t.listener.remove)
	}
	*f = folder{path: f.path, parent: f.parent, asked: true, ignored: true}
}

// Confirm must follow whenever the caller has read whole folders after a scan. It may have met a file that
// will be gone before the next scan, so if any folder has had new entries, that scan reports all as changed.
func (t *Tree) Confirm() {
	if t.top != nil && !t.unsure {
		t.unsure = !t.isAsListed(unix.AT_FDCWD, t.top)
	}
}

func (t *Tree) isAsListed(parent int, f *folder) bool {
	if !f.listed {
		return true // it is ignored, or is reported by every scan
	}
	var stat unix.Stat_t
	fd, err := t.open(parent, f, &stat)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if StampOf(&stat) != f.stamp {
		return false
	}
	if f.fresh {
		names, err := t.names(fd, f)
		if err != nil || !slices.Equal(names, f.names()) {
			return false
		}
	}
	return !slices.ContainsFunc(f.folders, func(child *folder) bool { return !t.isAsListed(fd, child) })
}

func (t *Tree) forget() {
	t.Close()
	t.top, t.size, t.unasked = nil, 0, 0
}

// Close gives back the tree's watches.
func (t *Tree) Close() {
	if t.listener != nil {
		t.listener.close()
		t.listener = nil
	}
}
