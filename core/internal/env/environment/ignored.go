package environment

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
)

// The names of what package managers install into a project, and of what tools keep for speed.
var (
	dependencyNames = []string{
		"node_modules", "bower_components", ".yarn", ".pnp.*", ".venv", "__pypackages__", "*.egg-info", ".pixi",
		"vendor", ".bundle", "deps", "Pods", ".dart_tool",
	}
	cacheNames = []string{"__pycache__", "*.pyc", ".pnpm-store", ".gradle", ".tox", ".nox", ".eslintcache", ".coverage", ".DS_Store"}
)

// Files that mark the folder they lie in, whatever its name.
const (
	virtualenvMarker = "pyvenv.cfg"
	cacheMarker      = "CACHEDIR.TAG"
)

// Ignored is what a copy has that no commit or apply carries. Paths are from the environment.
type Ignored struct {
	New          []string // the files that the original lacks, less dependencies and caches
	Modified     []string // the others, if they have been written in the copy
	Dependencies []string // such as node_modules and .venv
}

// Ignored sorts the files of a copy that git ignores.
func (e *Environment) Ignored(ctx context.Context, original *Environment) (Ignored, error) {
	names, err := e.ignoredFiles(ctx)
	if err != nil || len(names) == 0 {
		return Ignored{}, err
	}
	ignored := sortIgnored(names)
	if len(ignored.New) == 0 {
		return ignored, nil
	}
	known, err := original.ignoredFiles(ctx)
	if err != nil {
		return Ignored{}, err
	}
	carried := map[string]bool{}
	ignored.New = slices.DeleteFunc(ignored.New, func(name string) bool {
		_, carried[name] = slices.BinarySearch(known, name)
		return carried[name]
	})
	ignored.Modified, err = e.writtenSinceCopied(ctx, original, carried)
	return ignored, err
}

// recentScript lists the files that are newer than a copy, from its top, which is $1. $2 is a clone's mark.
const recentScript = `
	cd "$1"
	[ -e "$2" ] && made=$2 || made=.git
	find . -name .git -prune -o -type f -newer "$made" -print0 2>/dev/null || true`

// writtenSinceCopied returns those of some files that are newer than both the copy and the original's.
func (e *Environment) writtenSinceCopied(ctx context.Context, original *Environment, names map[string]bool) (written []string, err error) {
	top, err := filepath.Rel(e.Dir, e.Root)
	if err != nil {
		return nil, err
	}
	var recent strings.Builder
	if err := e.asCommand(ctx, []string{"/bin/sh", "-ec", recentScript, "sh", top, originFile}, nil, &recent); err != nil {
		return nil, e.cannot("list the ignored files of", err)
	}
	for name := range strings.SplitSeq(recent.String(), "\x00") {
		name, _ = filepath.Rel(e.Dir, path.Join(e.Root, name)) // it cannot fail for two absolute paths
		if names[name] && e.modTime(name).After(original.modTime(name)) {
			written = append(written, name)
		}
	}
	slices.Sort(written)
	return written, nil
}

// modTime is zero for a file that cannot be seen.
func (e *Environment) modTime(name string) time.Time {
	name = path.Join(e.Dir, name)
	dir, err := e.Machine.OpenDir(path.Dir(name))
	if err != nil {
		return time.Time{}
	}
	defer dir.Close()
	info, err := dir.Lstat(path.Base(name))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// sortIgnored counts every file as new that is no dependency and no cache.
func sortIgnored(names []string) (ignored Ignored) {
	markers := map[string]string{}
	for _, name := range names {
		base := path.Base(name)
		if base == virtualenvMarker || base == cacheMarker && markers[path.Dir(name)] == "" {
			markers[path.Dir(name)] = base
		}
	}
	dependencies := map[string]bool{}
nextFile:
	for _, name := range names {
		var above string
		for part := range strings.SplitSeq(name, "/") {
			above = path.Join(above, part)
			if markers[above] == virtualenvMarker || matchesAny(dependencyNames, part) {
				dependencies[above] = true
				continue nextFile
			}
			if markers[above] == cacheMarker || matchesAny(cacheNames, part) {
				continue nextFile
			}
		}
		ignored.New = append(ignored.New, name)
	}
	ignored.Dependencies = slices.Sorted(maps.Keys(dependencies))
	return ignored
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // the patterns are fixed, and sound
		return matches
	})
}

// ignoredFiles returns them in order.
func (e *Environment) ignoredFiles(ctx context.Context) ([]string, error) {
	var output strings.Builder
	argv := slices.Concat(quietGit, []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", ":/"})
	if err := e.asCommand(ctx, argv, nil, &output); err != nil {
		return nil, e.cannot("list the ignored files of", err)
	}
	names := strings.FieldsFunc(output.String(), func(r rune) bool { return r == 0 })
	slices.Sort(names)
	return names, nil
}

// packScript writes an archive of those of some paths that exist.
const packScript = `
	for name; do
		shift
		if [ -e "$name" ] || [ -L "$name" ]; then set -- "$@" "$name"; fi
	done
	exec tar -cf - -T /dev/null "$@"`

// unpackScript replaces some paths with the archive on its input. A folder that is a
// mount can only be emptied.
const unpackScript = `rm -rf "$@" 2>/dev/null; tar -xof -`

// Borrow replaces some files and folders of a copy with those of source, ignored or not.
// One that source lacks is removed.
func (e *Environment) Borrow(ctx context.Context, source *Environment, paths []string) error {
	if !e.Derived {
		return e.cannot("bring files into", errNoCopy)
	}
	const atOnce = 200 // well within any limit on a command's length
	for chunk := range slices.Chunk(paths, atOnce) {
		var names []string
		for _, name := range chunk {
			inside := strings.HasPrefix(path.Join(e.Dir, name), e.Root+"/")
			if path.IsAbs(name) || !inside {
				return e.cannot("bring files into", errors.New(some([]string{name})+" is not a relative path inside it"))
			}
			names = append(names, strings.TrimPrefix(path.Join(e.Dir, name), e.Root+"/"))
		}
		if err := e.receive(ctx, source, names); err != nil {
			return e.cannot("bring files into", err)
		}
	}
	return nil
}

// receive copies paths, which are from the top of both copies, through tar.
func (e *Environment) receive(ctx context.Context, source *Environment, names []string) error {
	for i, name := range names {
		names[i] = "./" + name
	}
	archive, packer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := source.atTop().pack(ctx, names, e.atTop().Shown(), packer)
		packer.Close()
		packed <- err
	}()
	err := e.atTop().asCommand(ctx, append([]string{"/bin/sh", "-c", unpackScript, "sh"}, names...), archive, io.Discard)
	archive.Close()
	return errors.Join(err, <-packed)
}

// pack writes an archive of some paths, for a copy whose commands see it at the folder to.
// A virtualenv that still named e would import e's code there.
func (e *Environment) pack(ctx context.Context, names []string, to string, out io.Writer) error {
	argv := append([]string{"/bin/sh", "-c", packScript, "sh"}, names...)
	if e.Shown() == to {
		return e.asCommand(ctx, argv, nil, out)
	}
	archive, packer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := e.asCommand(ctx, argv, nil, packer)
		packer.Close()
		packed <- err
	}()
	err := copies.RelocateArchive(out, archive, e.Shown(), to)
	if err == nil {
		_, err = io.Copy(io.Discard, archive) // tar pads its output
	}
	archive.Close()
	return errors.Join(err, <-packed)
}

func (e *Environment) atTop() *Environment { return e.At(e.Root, false) }

// asCommand runs a tool in the fence of a flow's commands. Unlike hmz's own git, those see all of a copy.
func (e *Environment) asCommand(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	command := machine.Command{Argv: argv, Dir: e.Dir, Env: Without(e.Vars, strayVariables)}
	if err := e.Confine(&command, e.Request()); err != nil {
		return err
	}
	return e.tool(ctx, command, stdin, stdout)
}
