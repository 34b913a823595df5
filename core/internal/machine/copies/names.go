package copies

import (
	"path/filepath"

	"hmz.local/core/internal/machine/fence"
)

// Move returns the path in the folder to that matches one in the folder from. Any other stays as it is.
func Move(path, from, to string) string {
	if !fence.Within(path, from) {
		return path
	}
	return filepath.Join(to, filepath.Clean(path)[len(from):])
}

// Names are files and folders, each with all that lies in it.
type Names map[string]bool

// NamesOf takes relative paths, which may end in a slash.
func NamesOf(paths []string) Names {
	names := make(Names, len(paths))
	for _, path := range paths {
		names[filepath.Clean(path)] = true
	}
	return names
}

// Covering returns the name that path is, or lies in; "" if there is none.
func (n Names) Covering(path string) string {
	for path = filepath.Clean(path); path != "." && path != "/"; path = filepath.Dir(path) {
		if n[path] {
			return path
		}
	}
	return ""
}

// parents returns the folders above the names.
func (n Names) parents() Names {
	above := Names{}
	for name := range n {
		for dir := filepath.Dir(name); dir != "." && !above[dir]; dir = filepath.Dir(dir) {
			above[dir] = true
		}
	}
	return above
}
