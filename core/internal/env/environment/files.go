package environment

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"archive/tar"
	"crypto/sha256"
	"io"
	"slices"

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
		if e.Fencer == nil {
			return use(dir, name)
		}
		request, err := e.Fencer.Complete(e.Request())
		if err != nil {
			return err
		}
		return use(dir.Fenced(request), name)
	})
}

// withFile calls use with e's folder and the file's name in it, and words any error as "cannot VERB PATH".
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

// Has reports whether a folder on e's machine has an entry of that name. It is an error if the folder is missing.
func (e *Environment) Has(folder, name string) (bool, error) {
	dir, err := e.Machine.OpenDir(folder)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	_, err = dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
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

// enter runs a script with dir as its argument, and returns the folder that it ends in, with links resolved.
func (e *Environment) enter(ctx context.Context, script, dir string) (string, error) {
	var resolved strings.Builder
	err := e.RunTool(ctx, machine.Command{Argv: ShellArgv(script+"; pwd -P", dir), Dir: "/", Env: e.Vars}, nil, &resolved)
	return strings.TrimSuffix(resolved.String(), "\n"), err
}

// CopyTo copies the chosen files from e's folder to target's, which may be on another machine. It returns the
// names that matched nothing.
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

// Sync flushes some files of a folder to the disk.
func (e *Environment) Sync(folder string, names ...string) error {
	dir, err := e.Machine.OpenDir(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync(names)
}

// SyncTree flushes to the disk all that lies at or under name in a folder.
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

// ReadRegular returns a whole file. It refuses one that is no regular file, or is larger than a flow may read.
func ReadRegular(dir fs.FS, name string) (string, error) {
	file, err := dir.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.Join(err, errors.New("it is not a regular file"))
	}
	content, err := io.ReadAll(io.LimitReader(file, maxRead+1))
	if len(content) > maxRead {
		return "", failure.New(failure.Limit, "it is larger than %d MiB; take a part of it with exec()", maxRead>>20)
	}
	return string(content), err
}

// IsFile reports whether name is a file or a link, with only real folders above it.
func IsFile(dir fs.ReadLinkFS, name string) bool {
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		info, err := dir.Lstat(parent)
		if err != nil || !info.IsDir() {
			return false
		}
	}
	info, err := dir.Lstat(name)
	return err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0)
}

// FilesAmong returns those of some paths that are files or links, with only real folders above
// them. It asks once for each depth, since every question to another machine is a round trip.
func FilesAmong(dir machine.Dir, names []string) (map[string]bundle.Entry, error) {
	wanted, below := map[string]bool{}, map[string][]string{}
	known := map[string]bool{".": true, "/": true}
	for _, name := range names {
		wanted[name] = true
		for ; !known[name]; name = path.Dir(name) {
			known[name] = true
			below[path.Dir(name)] = append(below[path.Dir(name)], name)
		}
	}
	found := map[string]bundle.Entry{}
	for level := below["."]; len(level) > 0; {
		entries, err := dir.List(bundle.Choice{Names: level, Exact: true, AnyLink: true})
		if err != nil {
			return nil, err
		}
		level = nil
		for _, e := range entries {
			if e.Type == tar.TypeDir {
				level = append(level, below[e.Name]...)
				delete(below, e.Name) // the next list has it again, as a parent
			} else if wanted[e.Name] {
				found[e.Name] = e
			}
		}
	}
	return found, nil
}

// DigestOf returns the SHA-256 of a file, or "" if the file cannot be read.
func DigestOf(dir fs.FS, name string) string {
	file, err := dir.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}

// IsUnusualMode reports whether permissions are other than those that git gives under a common umask.
func IsUnusualMode(mode int64) bool {
	return !slices.Contains([]int64{0o644, 0o664, 0o755, 0o775}, mode)
}
