package layout

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is where the kernel gives up too.
const maxLinks = 40

type link struct{ at, to string }

// links remembers what is at each path that was looked at.
type links map[string]sight

type sight struct {
	to      string // "" for no link
	missing bool   // or out of reach
}

// look asks the system only if the folder is there. Most guarded paths lie in one that is not.
func (known links) look(dir, name string) (path string, seen sight) {
	if name == "" || name == "." || name == ".." {
		path = filepath.Join(dir, name)
		return path, known[path]
	}
	path = strings.TrimSuffix(dir, "/") + "/" + name
	seen, ok := known[path]
	if !ok {
		if seen.missing = known[dir].missing; !seen.missing {
			to, err := os.Readlink(path)
			seen = sight{to, err != nil && !errors.Is(err, syscall.EINVAL)}
		}
		known[path] = seen
	}
	return path, seen
}

// follow resolves an absolute path that need not exist, and lists the links on the way.
func (known links) follow(path string) (real string, passed []link) {
	real = "/"
	for rest := strings.TrimPrefix(path, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next, seen := known.look(real, name)
		if seen.to == "" || len(passed) == maxLinks {
			real = next
			continue
		}
		passed, rest = append(passed, link{next, seen.to}), seen.to+"/"+rest
		if filepath.IsAbs(seen.to) {
			real = "/"
		}
	}
	return real, passed
}

func (known links) real(path string) string {
	real, _ := known.follow(path)
	return real
}

// firstMissing returns the shortest part of a resolved path that is not there.
func (known links) firstMissing(real string) string {
	for known[filepath.Dir(real)].missing {
		real = filepath.Dir(real)
	}
	return real
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
