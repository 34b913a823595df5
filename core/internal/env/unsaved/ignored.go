package unsaved

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/workcopy"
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
	Modified     []string // the files that the original has too, and that were written in the copy
	Dependencies []string // such as node_modules and .venv
}

// ListIgnored classifies the files that git ignores in the copy e.
func ListIgnored(ctx context.Context, e *environment.Environment, original *environment.Environment) (Ignored, error) {
	names, err := ignoredFiles(ctx, e)
	if err != nil || len(names) == 0 {
		return Ignored{}, err
	}
	ignored := sortIgnored(names)
	if len(ignored.New) == 0 {
		return ignored, nil
	}
	known, err := ignoredFiles(ctx, original)
	if err != nil {
		return Ignored{}, err
	}
	carried := map[string]bool{}
	ignored.New = slices.DeleteFunc(ignored.New, func(name string) bool {
		_, isKnown := slices.BinarySearch(known, name)
		carried[name] = isKnown || isLarge(original, name)
		return carried[name]
	})
	ignored.Modified, err = writtenSinceCopied(ctx, e, original, carried)
	return ignored, err
}

// recentScript lists the files that were written after a copy was made. $1 is the copy's top, and $2 the file that
// dates a clone. A worktree is dated by its .git.
const recentScript = `
	cd "$1"
	[ -e "$2" ] && made=$2 || made=.git
	find . -name .git -prune -o -type f -newer "$made" -print0 2>/dev/null || true`

// writtenSinceCopied returns those of some files that are newer than both the copy and the original's.
func writtenSinceCopied(ctx context.Context, e *environment.Environment, original *environment.Environment, names map[string]bool) (written []string, err error) {
	top, err := filepath.Rel(e.Dir, e.Root)
	if err != nil {
		return nil, err
	}
	var recent strings.Builder
	if err := git.RunAsCommand(ctx, e, environment.ShellArgv(recentScript, top, workcopy.OriginFile), nil, &recent); err != nil {
		return nil, e.Cannot("list the ignored files of", err)
	}
	for name := range strings.SplitSeq(recent.String(), "\x00") {
		name, _ = filepath.Rel(e.Dir, path.Join(e.Root, name)) // it cannot fail for two absolute paths
		if names[name] && modTime(e, name).After(modTime(original, name)) {
			written = append(written, name)
		}
	}
	slices.Sort(written)
	return written, nil
}

// modTime returns when a file was last written, or the zero time if it cannot be seen.
func modTime(e *environment.Environment, name string) time.Time {
	info, err := lstat(e, name)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// isLarge reports whether e has a file there that its clones ignore for its size, though e itself may not.
func isLarge(e *environment.Environment, name string) bool {
	info, err := lstat(e, name)
	return err == nil && info.Mode().IsRegular() && info.Size() >= git.LargeFile
}

func lstat(e *environment.Environment, name string) (fs.FileInfo, error) {
	name = path.Join(e.Dir, name)
	dir, err := e.Machine.OpenDir(path.Dir(name))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Lstat(path.Base(name))
}

// sortIgnored divides ignored files into dependencies, caches, which it drops, and the rest, which it counts as
// new.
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

// ignoredFiles returns all the files that git ignores in e's repository, sorted.
func ignoredFiles(ctx context.Context, e *environment.Environment) ([]string, error) {
	var output strings.Builder
	argv := slices.Concat(git.Quiet, []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", ":/"})
	if err := git.RunAsCommand(ctx, e, argv, nil, &output); err != nil {
		return nil, e.Cannot("list the ignored files of", err)
	}
	names := strings.FieldsFunc(output.String(), func(r rune) bool { return r == 0 })
	slices.Sort(names)
	return names, nil
}
