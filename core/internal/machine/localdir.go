package machine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"syscall"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin/failure"
)

// OpenDir implements [Machine].
func (l Local) OpenDir(path string) (Dir, error) {
	record, err := l.layeredCopy(path)
	if err != nil {
		return nil, err
	}
	if record != nil {
		return l.openLayered(record, path)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return localDir{root}, nil
}

type localDir struct{ *os.Root }

// Open does not block on a named pipe.
func (d localDir) Open(name string) (fs.File, error) {
	file, err := d.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, refuseEscape(err)
	}
	return file, nil
}

func (d localDir) ReadLink(name string) (string, error) { return d.Readlink(name) }

func (d localDir) MkdirAll(name string) error { return refuseEscape(d.Root.MkdirAll(name, 0o777)) }

func (d localDir) Pack(w io.Writer, choice bundle.Choice) ([]string, error) {
	return bundle.Pack(w, d.Root, choice)
}

func (d localDir) List(choice bundle.Choice) ([]bundle.Entry, error) {
	return bundle.List(d.Root, choice)
}

func (d localDir) Unpack(r io.Reader) error { return refuseEscape(bundle.Unpack(r, d.Root)) }

// WriteFile follows a link, so that it changes the file and keeps the link.
func (d localDir) WriteFile(name string, content []byte) error {
	name, err := resolve(d.Root, name)
	if err != nil {
		return err
	}
	return replace(d.Root, name, content)
}

// ErrLocked reports that another process has locked the file.
var ErrLocked = errors.New("another run holds it")

func (d localDir) Lock(name string) (io.Closer, error) {
	for {
		file, err := d.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, refuseEscape(err)
		}
		if err := filelock.Try(file, filelock.Exclusive); err != nil {
			file.Close()
			if errors.Is(err, filelock.ErrHeld) {
				err = ErrLocked
			}
			return nil, err
		}
		// The last holder may have unlinked the file since it was opened.
		held, _ := file.Stat()
		if named, _ := d.Stat(name); os.SameFile(held, named) {
			return file, nil
		}
		file.Close()
	}
}

// ErrOutside reports a name, or a link, that leads out of a [Dir].
var ErrOutside = errors.New("it leads out of the folder, or through an absolute link")

func refuseEscape(err error) error {
	if bundle.Escapes(err) {
		return ErrOutside
	}
	return err
}

// A layeredDir is a folder of a copy, seen as a fenced process sees it: with its overlays mounted.
type layeredDir struct {
	Dir
	view *os.File // its mounts last while this is open
}

func (l Local) openLayered(record *copies.Record, path string) (Dir, error) {
	view, err := record.View(&l.Fences.Keeper)
	if err != nil {
		return nil, err
	}
	dir := layeredDir{view: os.NewFile(uintptr(view.FD), record.Root)}
	top, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", view.FD))
	if err == nil {
		defer top.Close()
		dir.Dir, err = OpenUnder(top, copies.Move(path, record.Root, "."))
	}
	if err != nil {
		dir.view.Close()
		return nil, err
	}
	return dir, nil
}

func (d layeredDir) Close() error { return errors.Join(d.Dir.Close(), d.view.Close()) }

// OpenUnder opens a folder by its name in root. Neither that name nor any in the folder leads out of root.
func OpenUnder(root *os.Root, name string) (Dir, error) {
	inner, err := root.OpenRoot(name)
	if err != nil {
		return nil, refuseEscape(err)
	}
	return localDir{inner}, nil
}

// Files reads and writes whole files in one folder.
type Files interface {
	fs.FS
	Searcher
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

// ruleFor is [fence.Policy.RuleFor], but ignores letter case on macOS, whose disks do too.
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
