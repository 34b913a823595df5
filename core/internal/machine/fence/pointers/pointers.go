// Package pointers finds what a project points at outside its own folder: the targets
// of its links, and the packages that its manifests take from a path.
//
// Agents write projects, so a pointer is believed only if the [Ledger] had it before any agent worked there.
package pointers

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// A Pointer leads out of a project.
type Pointer struct {
	From string `json:"from"` // the link or the manifest, relative to the project
	To   string `json:"to"`   // absolute, with no link in it
}

// mostEntries bounds the search of a project.
const mostEntries = 300_000

// A search goes through one project, its upper folders first.
type search struct {
	top   string
	found []Pointer
	// recorded returns the pointers of a folder in the project, if those are known already.
	recorded func(dir string) ([]Pointer, bool)
}

func (s *search) run() []Pointer {
	seen := 0
	for queue := []string{s.top}; len(queue) > 0 && seen < mostEntries; queue = queue[1:] {
		dir := queue[0]
		if known, isRecorded := s.recorded(dir); isRecorded {
			for _, pointer := range known {
				s.add(filepath.Join(dir, pointer.From), pointer.To)
			}
			continue
		}
		entries, _ := os.ReadDir(dir) // what cannot be listed points at nothing
		seen += len(entries)
		for _, entry := range entries {
			if entry.IsDir() && isSearched(dir, entry.Name()) {
				queue = append(queue, filepath.Join(dir, entry.Name()))
			}
			s.look(dir, entry)
		}
	}
	s.read(filepath.Join(s.top, ".git", alternates))
	return s.found
}

// isSearched passes over git's own files and the insides of installed packages.
func isSearched(dir, name string) bool {
	switch {
	case name == ".git", name == "__pycache__", filepath.Base(dir) == "site-packages":
		return false
	case filepath.Base(dir) == "node_modules":
		return name[0] == '@'
	default:
		return filepath.Base(filepath.Dir(dir)) != "node_modules"
	}
}

func (s *search) look(dir string, entry fs.DirEntry) {
	if entry.Type() == fs.ModeSymlink || entry.Type().IsRegular() && formatOf(entry.Name()) != nil {
		s.read(filepath.Join(dir, entry.Name()))
	}
}

func (s *search) read(file string) {
	for _, target := range Targets(file) {
		s.add(file, target)
	}
}

func (s *search) add(file, target string) {
	from, err := filepath.Rel(s.top, file)
	pointer := Pointer{from, target}
	if err == nil && !fence.Within(target, s.top) && !slices.Contains(s.found, pointer) {
		s.found = append(s.found, pointer)
	}
}

// AtTop returns the pointers among a folder's own entries, believed or not.
func AtTop(dir string) []Pointer {
	s := &search{top: dir}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		s.look(dir, entry)
	}
	return s.found
}

// Targets returns what a link or a manifest points at now.
func Targets(file string) (targets []string) {
	info, err := os.Lstat(file)
	if err != nil {
		return nil
	}
	if info.Mode().Type() == fs.ModeSymlink {
		return []string{followed(file)}
	}
	format := formatOf(filepath.Base(file))
	if format == nil || !info.Mode().IsRegular() {
		return nil
	}
	for _, path := range format.paths(file, readManifest(file)) {
		if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
			path = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(file), path)
		}
		if path = fence.Resolved(path); format.fits(path) {
			targets = append(targets, path)
		}
	}
	return targets
}

// followed returns where a link leads, even if nothing is there yet.
func followed(link string) string {
	if target, err := filepath.EvalSymlinks(link); err == nil {
		return target
	}
	target, _ := os.Readlink(link) // if it has just gone, it leads to its own folder
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	return fence.Resolved(filepath.Clean(target))
}
