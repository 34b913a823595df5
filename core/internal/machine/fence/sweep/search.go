package sweep

import (
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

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
}

// A searcher finds the repositories under one root. It is safe for concurrent use.
type searcher struct {
	mu   sync.Mutex // one search at a time
	root folder
}

// A search is one pass, shared among the cores.
type search struct {
	skipped map[string]bool
	spare   chan struct{} // one slot for each goroutine that may help
	helpers sync.WaitGroup

	mu sync.Mutex // guards the result
	searchResult
}

func (s *searcher) find(skipped map[string]bool) searchResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	pass := search{skipped: skipped, spare: make(chan struct{}, runtime.GOMAXPROCS(0)-1)}
	pass.visit(&s.root)
	pass.helpers.Wait()
	return pass.searchResult
}

func (s *search) visit(f *folder) {
	var stat unix.Stat_t
	if unix.Lstat(f.path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return
	}
	if now := facts.StampOf(&stat); !f.stamp.VouchesFor(now) {
		f.stamp = now
		f.list(fs.FileMode(stat.Mode & 0o777))
	}
	if f.isGitDir || f.isTop {
		s.add(f)
	}
	for _, child := range f.children {
		if !s.skipped[child.path] && !s.handOver(child) {
			s.visit(child)
		}
	}
}

// handOver gives a folder to another goroutine, if it is worth one and a core is free.
func (s *search) handOver(f *folder) bool {
	if len(f.children) == 0 && f.stamp.Inode != 0 {
		return false
	}
	select {
	case s.spare <- struct{}{}:
	default:
		return false
	}
	s.helpers.Go(func() {
		s.visit(f)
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

func (f *folder) list(mode fs.FileMode) {
	entries, err := readFolder(f.path)
	if os.IsPermission(err) && mode&0o100 != 0 && os.Chmod(f.path, mode|0o400) == nil {
		// A folder that can be entered but not listed could hide a repository, since git needs only to enter it.
		entries, err = readFolder(f.path)
		_ = os.Chmod(f.path, mode) // the same call has just worked
	}
	if err != nil {
		f.stamp.Fresh = true // try again next time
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
