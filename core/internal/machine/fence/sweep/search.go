package sweep

import (
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/facts"
)

// A searchResult lists the repositories that a search has found.
type searchResult struct {
	gitDirs []string // every folder that git would take for its own, whatever its name
	tops    []string // the folders that have a .git
}

// A folder remembers what the last search saw in it. Its stamp changes only when its own entries do,
// so the next search needs one stat for the folder, and none for its files.
type folder struct {
	stamp    facts.Stamp
	children []*folder
	path     string
	isGitDir bool
	isTop    bool
	watch    int  // the ID of its watch, or 0; see [listener]
	quiet    bool // it has a watch, and has had no event since it was looked at
}

// A searcher finds the repositories under one root. It is safe for concurrent use.
type searcher struct {
	mu       sync.Mutex // one search at a time
	root     folder
	searches int
	looked   int64     // at how many folders the last search looked
	listener *listener // may be nil
}

// Watches cost as much as a few searches, so a searcher listens only in a large tree, and from its third search on.
const (
	listenAfter = 2
	listenAbove = 500
)

// A search is one pass, shared among the cores.
type search struct {
	skipped  map[string]bool
	spare    chan struct{} // one slot for each goroutine that may help
	helpers  sync.WaitGroup
	listener *listener
	looked   atomic.Int64

	mu sync.Mutex // guards the result
	searchResult
}

func (s *searcher) find(skipped map[string]bool) searchResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil && s.searches >= listenAfter && s.looked > listenAbove {
		s.listener = newListener(s.root.path)
	}
	if s.listener != nil {
		s.listener.catchUp(&s.root)
	}
	pass := search{skipped: skipped, spare: make(chan struct{}, runtime.GOMAXPROCS(0)-1), listener: s.listener}
	pass.visit(&s.root, s.listener != nil)
	pass.helpers.Wait()
	s.searches++
	s.looked = pass.looked.Load()
	return pass.searchResult
}

// close ends the searcher's watches.
func (s *searcher) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		s.listener.close()
	}
	s.listener = nil
	s.searches = 0
}

// visit searches f and all below it. mayWatch says that every folder above it has a watch.
func (s *search) visit(f *folder, mayWatch bool) {
	if mayWatch && f.watch == 0 {
		s.listener.add(f)
	}
	if !f.quiet && !s.look(f) {
		return
	}
	if f.isGitDir || f.isTop {
		s.add(f)
	}
	for _, child := range f.children {
		if child.quiet && len(child.children) == 0 && !child.isGitDir && !child.isTop {
			continue // most folders are like this, and it is quicker to tell than whether they are skipped
		}
		if !s.skipped[child.path] && !s.handOver(child, f.watch != 0) {
			s.visit(child, f.watch != 0)
		}
	}
}

// look lists f again if its stamp has changed, and reports whether it is still a folder.
func (s *search) look(f *folder) bool {
	s.looked.Add(1)
	var stat unix.Stat_t
	if unix.Lstat(f.path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return false
	}
	listed := true
	if now := facts.StampOf(&stat); !f.stamp.VouchesFor(now) {
		f.stamp = now
		listed = f.list(fs.FileMode(stat.Mode & 0o777))
	}
	f.stamp.Fresh = f.stamp.Fresh || !listed // try again next time
	f.quiet = listed && f.watch != 0
	return true
}

// handOver gives a folder to another goroutine, if it is worth one and a core is free.
func (s *search) handOver(f *folder, mayWatch bool) bool {
	if f.quiet || len(f.children) == 0 && f.stamp.Inode != 0 {
		return false
	}
	select {
	case s.spare <- struct{}{}:
	default:
		return false
	}
	s.helpers.Go(func() {
		s.visit(f, mayWatch)
		<-s.spare
	})
	return true
}

func (s *search) add(f *folder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.isGitDir {
		s.gitDirs = append(s.gitDirs, f.path)
	}
	if f.isTop {
		s.tops = append(s.tops, f.path)
	}
}

// list reads the folder, and reports whether it could.
func (f *folder) list(mode fs.FileMode) bool {
	entries, err := readFolder(f.path)
	if os.IsPermission(err) && mode&0o100 != 0 && os.Chmod(f.path, mode|0o400) == nil {
		// A folder that can be entered but not listed could hide a repository, since git needs only to enter it.
		entries, err = readFolder(f.path)
		_ = os.Chmod(f.path, mode) // the same call has just worked
	}
	earlier := make(map[string]*folder, len(f.children))
	for _, child := range f.children {
		earlier[child.path] = child
	}
	f.children = nil
	var marks []string
	for _, entry := range entries {
		if mark := markOf(entry.Name()); mark != "" {
			marks = append(marks, mark)
		}
		if !entry.IsDir() {
			continue
		}
		path := f.path + "/" + entry.Name()
		if earlier[path] == nil {
			earlier[path] = &folder{path: path}
		}
		f.children = append(f.children, earlier[path])
	}
	has := func(mark string) bool { return slices.Contains(marks, mark) }
	f.isTop = has(".git")
	f.isGitDir = has("HEAD") && (has("commondir") || has("objects") && has("refs"))
	return err == nil
}

// markOf returns the name that git looks for if an entry has it, ignoring case as some disks do, or "".
func markOf(name string) string {
	for _, mark := range [...]string{".git", "HEAD", "commondir", "objects", "refs"} {
		if len(name) == len(mark) && strings.EqualFold(name, mark) {
			return mark
		}
	}
	return ""
}

// readFolder is [os.ReadDir] without the sorting.
func readFolder(path string) ([]fs.DirEntry, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	return dir.ReadDir(-1)
}
