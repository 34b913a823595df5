package environment

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// maxRead is the largest file that a flow may read: as much as a prompt holds.
const maxRead = 16 << 20

// Read returns a whole file. path is relative to the environment, or an
// absolute path inside it.
func (e *Environment) Read(path string) (content string, err error) {
	err = e.withFencedFile("read", path, func(dir machine.Files, name string) error {
		content, err = ReadRegular(dir, name)
		return err
	})
	return content, err
}

// Write replaces a whole file, and makes its parents. The file is on the disk when it returns.
func (e *Environment) Write(path, content string) error {
	return e.withFencedFile("write", path, func(dir machine.Files, name string) error {
		return dir.WriteFile(name, []byte(content))
	})
}

// withFencedFile is withFile with no more access than a command in e has.
func (e *Environment) withFencedFile(verb, path string, use func(dir machine.Files, name string) error) error {
	return e.withFile(verb, path, func(dir machine.Dir, name string) error {
		if e.Site == nil {
			return use(dir, name)
		}
		request, err := e.Site.Complete(e.Request())
		if err != nil {
			return err
		}
		return use(dir.Fenced(request), name)
	})
}

func (e *Environment) withFile(verb, path string, use func(dir machine.Dir, name string) error) error {
	name := filepath.Clean(path)
	if relative, err := filepath.Rel(e.Dir, name); err == nil {
		name = relative
	}
	dir, err := e.Machine.OpenDir(e.Dir)
	if err == nil {
		defer dir.Close()
		err = use(dir, name)
	}
	if err == nil {
		return nil
	}
	kind := failure.KindOf(err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		kind = failure.NotFound
	case errors.Is(err, machine.ErrOutside), errors.Is(err, fs.ErrPermission):
		kind = failure.Denied
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // its path may be a temporary file's
	}
	return failure.New(kind, "cannot %s %s in %s: %v", verb, path, e.Dir, err)
}

// Subdir returns a folder inside e, and makes it if need be.
func (e *Environment) Subdir(name string) (derived *Environment, err error) {
	err = e.withFile("make", name, func(dir machine.Dir, name string) error {
		derived = e.At(path.Join(e.Dir, name), false)
		return dir.MkdirAll(name)
	})
	return derived, err
}

// Exists reports whether there is a folder at dir on e's machine.
func (e *Environment) Exists(dir string) bool {
	opened, err := e.Machine.OpenDir(dir)
	if err == nil {
		opened.Close()
	}
	return err == nil
}

func (e *Environment) Has(folder, name string) (bool, error) {
	dir, err := e.Machine.OpenDir(folder)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	if _, err = dir.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Resolve returns the path of a folder on e's machine, after links.
func (e *Environment) Resolve(ctx context.Context, dir string) (string, error) {
	return e.enter(ctx, `cd "$1"`, dir)
}

// MakeFolder is [Environment.Resolve] for a folder that it makes first.
func (e *Environment) MakeFolder(ctx context.Context, dir string) (string, error) {
	return e.enter(ctx, `mkdir -p "$1"; cd "$1"`, dir)
}

// enter returns the folder that a script ends in.
func (e *Environment) enter(ctx context.Context, script, dir string) (string, error) {
	var resolved strings.Builder
	err := e.RunTool(ctx, machine.Command{Argv: []string{"/bin/sh", "-ec", script + "; pwd -P", "sh", dir}, Dir: "/", Env: e.Vars}, nil, &resolved)
	return strings.TrimSuffix(resolved.String(), "\n"), err
}

func (e *Environment) CopyTo(ctx context.Context, target *Environment, choice bundle.Choice) (unmatched []string, err error) {
	from, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := target.Machine.OpenDir(target.Dir)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	return machine.Carry(ctx, from, to, choice)
}

// Patch replaces a file with what edit makes of it, unless edit declines.
func (e *Environment) Patch(path string, edit func(content string) (string, bool)) (patched bool, err error) {
	err = e.withFencedFile("patch", path, func(dir machine.Files, name string) error {
		content, err := ReadRegular(dir, name)
		if err != nil {
			return err
		}
		content, patched = edit(content)
		if !patched {
			return nil
		}
		return dir.WriteFile(name, []byte(content))
	})
	return patched, err
}

// Sync puts some files of a folder on the disk.
func (e *Environment) Sync(folder string, names ...string) error {
	dir, err := e.Machine.OpenDir(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync(names)
}

// SyncTree puts all that lies at or under name on the disk.
func SyncTree(on machine.Machine, folder, name string) error {
	dir, err := on.OpenDir(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := dir.List(bundle.Choice{Names: []string{name}, AnyLink: true})
	if err != nil {
		return err
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return dir.Sync(names)
}
