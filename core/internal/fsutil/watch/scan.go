package watch

import (
	"context"
	"hash/maphash"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A folder is what the last scan saw of one.
type folder struct {
	path    string
	parent  *folder
	files   []file // sorted by name, like folders
	folders []*folder
	size    int // how many entries lie under it

	identity, stamp Stamp
	fresh           bool // its entries could change again and leave the stamp as it is
	watch           int  // the ID of its events; 0 if it has none

	listed  bool
	opaque  bool // scans cannot vouch for what is in it
	asked   bool // Ignored has been asked about it
	ignored bool

	stirred      bool // the next scan must look into it, even a quick one
	stirredBelow bool // that holds for some folder under it
}

// A file is anything but a folder.
type file struct {
	name    string
	stamp   Stamp
	outline uint64 // a digest of its size and the second of its mtime
	content uint64 // a digest if the file was not settled, and otherwise 0
}

func (f *folder) stir() {
	f.stirred = true
	for above := f.parent; above != nil && !above.stirredBelow; above = above.parent {
		above.stirredBelow = true
	}
}

func (f *folder) each(visit func(*folder)) {
	visit(f)
	for _, child := range f.folders {
		child.each(visit)
	}
}

func (f *folder) names() (names []string) {
	for _, file := range f.files {
		names = append(names, file.name)
	}
	for _, child := range f.folders {
		names = append(names, path.Base(child.path))
	}
	slices.Sort(names)
	return names
}

func (f *folder) unlist() {
	f.listed, f.files, f.folders, f.size = false, nil, nil, 0
}

// open opens a folder through its parent's descriptor.
func (t *Tree) open(parent int, f *folder, stat *unix.Stat_t) (fd int, err error) {
	name, flags := t.Root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC
	if f != t.top {
		name, flags = path.Base(f.path), flags|unix.O_NOFOLLOW
	}
	fd, err = unix.Openat(parent, name, flags, 0)
	if err != nil {
		return -1, err
	}
	if err := unix.Fstat(fd, stat); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// names returns the sorted names that count in an open folder.
func (t *Tree) names(fd int, f *folder) ([]string, error) {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(own), f.path)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if f == t.top {
		names = slices.DeleteFunc(names, func(name string) bool { return name == ".git" || slices.Contains(t.Except, name) })
	}
	slices.Sort(names)
	return names, err
}

// A scan is one look at a [Tree]. Each folder is visited by one goroutine, which alone changes it.
type scan struct {
	*Tree
	began    time.Time
	thorough bool
	trusted  time.Time // when the scan before began, if that relied on events
	helpers  chan struct{}

	unfinished atomic.Bool // a new folder was left for the next pass

	mu      sync.Mutex // guards the rest
	changes Changes
	batch   int // how many new entries the pass may find
	found   int
}

func (t *Tree) newScan() *scan { return &scan{Tree: t, began: time.Now()} }

func (s *scan) pass(ctx context.Context, batch int) {
	const maxHelpers = 8
	s.batch, s.found = batch, 0
	s.unfinished.Store(false)
	if cores := runtime.GOMAXPROCS(0); s.size > SmallTree && cores > 1 {
		s.helpers = make(chan struct{}, min(cores, maxHelpers))
	}
	s.visit(ctx, unix.AT_FDCWD, s.top, s.thorough)
}

// visit looks at a folder. Unless it is thorough, it passes over what is neither stirred nor new.
func (s *scan) visit(ctx context.Context, parent int, f *folder, thorough bool) {
	if f.ignored || ctx.Err() != nil {
		return
	}
	if f.opaque {
		s.report(f.path)
	} else if !f.listed && s.isBatchFull() {
		f.stirred = true
		s.unfinished.Store(true)
		return
	}
	var stat unix.Stat_t
	fd, err := s.open(parent, f, &stat)
	if err != nil {
		s.giveUp(f)
		return
	}
	defer unix.Close(fd)
	if f.listed && identityOf(&stat) != f.identity {
		s.report(f.path)
		f.unlist()
	}
	isStale := !f.listed || f.fresh || StampOf(&stat) != f.stamp
	// The watch comes before the look, so that no change falls between them. A
	// folder that has changed may be a new one with the old one's inode number.
	if s.listener != nil && (isStale || f.watch == 0) {
		s.listener.add(fd, f)
	}
	looksIn := thorough || isStale || f.stirred
	switch {
	case isStale && !s.list(fd, f, &stat):
		s.giveUp(f)
		return
	case !isStale && looksIn:
		s.checkFiles(fd, f)
	}
	s.visitChildren(ctx, fd, f, thorough, looksIn)
}

// visitChildren visits all the folders in f, or only the stirred ones.
func (s *scan) visitChildren(ctx context.Context, fd int, f *folder, thorough, all bool) {
	var next atomic.Int64
	var helping sync.WaitGroup
	var work func()
	work = func() {
		for i := int(next.Add(1)) - 1; i < len(f.folders); i = int(next.Add(1)) - 1 {
			child := f.folders[i]
			if !all && !child.stirred && !child.stirredBelow {
				continue
			}
			if i+1 < len(f.folders) {
				s.recruit(&helping, work)
			}
			s.visit(ctx, fd, child, thorough)
		}
	}
	work()
	helping.Wait()
	f.size, f.stirredBelow = len(f.files)+len(f.folders), false
	for _, child := range f.folders {
		f.size += child.size
		f.stirredBelow = f.stirredBelow || child.stirred || child.stirredBelow
	}
}

// recruit has one more goroutine do work, if a core is free.
func (s *scan) recruit(helping *sync.WaitGroup, work func()) {
	select {
	case s.helpers <- struct{}{}:
		helping.Go(func() {
			work()
			<-s.helpers
		})
	default:
	}
}

// giveUp has every scan report a folder, for as long as it cannot be listed.
func (s *scan) giveUp(f *folder) {
	if !f.opaque && !f.asked {
		s.count(SmallTree + 1) // it is worth asking whether the folder is ignored
	}
	f.unlist()
	f.opaque, f.stirred = true, true
	s.report(f.path)
}

// list reads a folder's entries and looks at its files. It reports whether scans can vouch for the folder.
func (s *scan) list(fd int, f *folder, own *unix.Stat_t) bool {
	if !f.listed && !IsLocal(fd) {
		return false
	}
	names, err := s.names(fd, f)
	if err != nil || slices.Contains(names, ".git") {
		return false
	}
	oldFiles := make(map[string]file, len(f.files))
	for _, old := range f.files {
		oldFiles[old.name] = old
	}
	oldFolders := make(map[string]*folder, len(f.folders))
	for _, old := range f.folders {
		oldFolders[path.Base(old.path)] = old
	}
	f.files, f.folders, f.stirred = make([]file, 0, len(names)), nil, false
	var added []string
	var stat unix.Stat_t
	for _, name := range names {
		if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			stat = unix.Stat_t{} // it counts as a file, until the folder is listed again
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			child, isKnown := oldFolders[name]
			if !isKnown {
				child = &folder{path: path.Join(f.path, name), parent: f}
				added = append(added, name)
			}
			delete(oldFolders, name)
			f.folders = append(f.folders, child)
			continue
		}
		entry, isKnown := oldFiles[name]
		delete(oldFiles, name)
		entry.name = name
		hasChanged := s.update(fd, f, &entry, &stat)
		if !isKnown {
			added = append(added, name)
		} else if hasChanged {
			s.reportFile(path.Join(f.path, name), &stat)
		}
		f.files = append(f.files, entry)
	}
	s.count(len(added))
	for name := range oldFiles {
		s.report(path.Join(f.path, name))
	}
	for _, gone := range oldFolders {
		s.report(gone.path)
	}
	if f.listed {
		for _, name := range added {
			s.report(path.Join(f.path, name))
		}
	} else { // the folder itself has been reported
		s.mu.Lock()
		s.changes.HasNewFolder = true
		s.mu.Unlock()
	}
	f.identity, f.stamp, f.fresh = identityOf(own), StampOf(own), !IsSettled(own, s.began)
	f.listed, f.opaque = true, false
	return true
}

// checkFiles looks at the files of a folder whose entries are as they were.
func (s *scan) checkFiles(fd int, f *folder) {
	f.stirred = false
	var stat unix.Stat_t
	for i := range f.files {
		entry := &f.files[i]
		if unix.Fstatat(fd, entry.name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			stat = unix.Stat_t{}
		}
		if s.update(fd, f, entry, &stat) {
			s.reportFile(path.Join(f.path, entry.name), &stat)
		}
	}
}

// update notes how a file of f is now, and reports whether it may have changed.
func (s *scan) update(fd int, f *folder, entry *file, stat *unix.Stat_t) bool {
	old := entry.outline
	entry.outline = maphash.Comparable(seed, [2]int64{stat.Size, stat.Mtim.Sec})
	hasChanged := s.restamp(fd, f, entry, stat)
	if hasChanged && entry.outline == old && stat.Mtim.Sec < stat.Ctim.Sec {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changes.Backdated = append(s.changes.Backdated, path.Join(f.path, entry.name))
	}
	return hasChanged
}

// restamp is the part of update that compares stamps, and the content of a file that is not settled.
func (s *scan) restamp(fd int, f *folder, entry *file, stat *unix.Stat_t) bool {
	if stat.Nlink > 1 {
		f.stirred = true // a write through its other name has no event here
	}
	old := *entry
	entry.stamp, entry.content = StampOf(stat), 0
	hasChanged := entry.stamp != old.stamp
	isSettled := IsSettled(stat, s.began)
	if isSettled && (hasChanged || old.content == 0) {
		return hasChanged
	}
	content := digest(fd, entry.name, stat)
	if !isSettled {
		entry.content = content
	}
	return hasChanged || content == unread || content != old.content
}

// unread is the digest of a file that was not read.
const unread = 1

// digest sums up a small regular file.
func digest(folder int, name string, stat *unix.Stat_t) uint64 {
	const maxSize = 1 << 20
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size > maxSize {
		return unread
	}
	fd, err := unix.Openat(folder, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return unread
	}
	opened := os.NewFile(uintptr(fd), name)
	defer opened.Close()
	content := make([]byte, stat.Size)
	if n, err := opened.ReadAt(content, 0); n < len(content) || err != nil && err != io.EOF {
		return unread
	}
	return maphash.Bytes(seed, content) | 2
}

func (s *scan) report(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name == "." {
		s.changes.All = true
		return
	}
	s.changes.Paths = append(s.changes.Paths, name)
}

// reportFile reports a change to a file that the scan before knew.
func (s *scan) reportFile(name string, stat *unix.Stat_t) {
	s.report(name)
	if !s.trusted.IsZero() && stat.Mode != 0 && IsSettled(stat, s.trusted) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changes.Missed = append(s.changes.Missed, name)
	}
}

func (s *scan) count(entries int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found += entries
}

func (s *scan) isBatchFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.found >= s.batch
}
