package machine

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"syscall"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin/failure"
)

// Files reads and writes whole files in one folder.
type Files interface {
	fs.FS
	// WriteFile replaces a file whole, or not at all, and makes its parents. The file
	// keeps its mode, and is on the disk when this returns.
	WriteFile(name string, content []byte) error
	Close() error
}

// Fenced implements [Dir].
func (d localDir) Fenced(request layout.Request) Files { return fencedFiles{d, request} }

// fencedFiles refuses what a process in the requested fence could not do. It checks the rules itself, so it
// also protects a file that does not exist yet, and works on a machine without namespaces.
type fencedFiles struct {
	localDir
	request layout.Request
}

func (f fencedFiles) Open(name string) (fs.File, error) {
	name, err := f.permit(name, fence.Read)
	if err != nil {
		return nil, err
	}
	folder, err := enter(f.Root, path.Dir(name), false)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	file, err := openUnlinked(folder, path.Base(name))
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f fencedFiles) WriteFile(name string, content []byte) error {
	name, err := f.permit(name, fence.Write)
	if err != nil {
		return err
	}
	return replace(f.Root, name, content)
}

// permit resolves the links in name, and returns the result if the fence gives the wanted access there.
func (f fencedFiles) permit(name string, wanted fence.Access) (string, error) {
	resolved, err := resolve(f.Root, name)
	if err != nil {
		return "", err
	}
	request := f.request
	if wanted == fence.Read && resolved == path.Clean(name) {
		request.Private = nil // private files are hidden from agents, but a flow may read one by its own name
	}
	plan, err := layout.Resolve(request)
	if err != nil {
		return "", err
	}
	rule := ruleFor(plan.Policy, plan.Policy.Moved(path.Join(fence.Resolved(request.Workdir), resolved)))
	if rule.Access == fence.Hidden {
		return "", failure.New(failure.Denied, "the fence hides %s (%s); to allow this, name it in the environment's read or write", resolved, rule.Why)
	}
	if wanted == fence.Write && !rule.Access.Writable() {
		return "", failure.New(failure.Denied, "the fence keeps %s read-only (%s); to allow this, name it in the environment's write", resolved, rule.Why)
	}
	return resolved, nil
}

// ruleFor ignores letter case on macOS, whose disks do.
func ruleFor(policy fence.Policy, name string) fence.Rule {
	if runtime.GOOS != "darwin" {
		return policy.RuleFor(name)
	}
	for i := range policy.Rules {
		policy.Rules[i].Path = strings.ToLower(policy.Rules[i].Path)
	}
	return policy.RuleFor(strings.ToLower(name))
}

// maxLinks bounds a chain of symbolic links, which may be a loop.
const maxLinks = 40

// resolve returns the path without links that name leads to. What it names need not exist.
func resolve(top *os.Root, name string) (string, error) {
	if path.IsAbs(name) {
		return "", ErrOutside
	}
	resolved, links := ".", 0
	for parts := strings.Split(name, "/"); len(parts) > 0; {
		next := path.Join(resolved, parts[0])
		parts = parts[1:]
		if next == ".." {
			return "", ErrOutside
		}
		target, err := top.Readlink(next)
		if err != nil { // not a link; any other error shows when the file is opened
			resolved = next
			continue
		}
		if path.IsAbs(target) {
			return "", ErrOutside
		}
		links++
		if links > maxLinks {
			return "", syscall.ELOOP
		}
		parts = append(strings.Split(target, "/"), parts...)
	}
	return resolved, nil
}
