// Package sweep undoes what a fenced process did to files that would later run outside
// the fence, wherever no mount could keep them read-only. It notes how those files are
// before the process starts, and afterwards puts them back. What it finds in their place
// is set aside and never destroyed. docs/planted.md is the user's account of it.
package sweep

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// A Kind says which changes to a guarded path are harmless.
type Kind uint8

// The kinds.
const (
	Strict     Kind = iota // none
	Settings               // a CLI may make an empty folder
	GitConfig              // settings that name no program
	GitHooks               // samples, and the hooks of git-lfs
	GitPointer             // a .git or a commondir that leads to a git folder which is swept too
	Link                   // none; it is a link on the way to a guarded path
)

// Why git's files are guarded.
const (
	WhyConfig  = "git's settings can name a program"
	WhyHooks   = "git's hooks"
	WhyPointer = "it tells git where its settings are"
)

// A Guard is a file or a folder to keep as it is. It need not exist.
type Guard struct {
	Path string // absolute, with no link on the way
	Tree string // the outermost folder above it that the process can write
	Why  string // for a person
	Kind Kind
	// Repo is the git folder or the .git file that it belongs to, or "". What went away
	// with that is not put back.
	Repo string
	// Top is the folder of a repository that a search found, and "" for any other guard.
	Top string
	// Twin is a guarded path that a new file here may be a copy of, as in a new worktree.
	Twin string
	// Keys, if there are any, are the only ones that matter in a JSON file which its CLI rewrites.
	Keys []string
	// Restored are the names of the files in this folder that its CLI writes anew before it runs them.
	Restored []string
}

// A Scope is all that is to be swept after one process.
type Scope struct {
	Guards []Guard
	// Roots are the folders to search for repositories, whose hooks and settings are guarded too.
	Roots []string
	// AtTop are the guards for the top of each such repository, with relative paths.
	AtTop []Guard
	// Skipped are paths to pass over, since the process cannot write them or is meant to.
	Skipped map[string]bool
	// Granted are the paths that the user lets it write by name.
	Granted []string
	// Shown are folders that a new .git file may point into, since the fence shows the process its own files there.
	Shown []string
}

// rootOf returns the root whose search comes to path, or "".
func (s *Scope) rootOf(path string) string {
	for dir := path; len(dir) > 1; dir = filepath.Dir(dir) {
		if slices.Contains(s.Roots, dir) {
			return dir
		}
		if s.Skipped[dir] {
			break
		}
	}
	return ""
}

// places returns the folders in which it guards anything.
func (s *Scope) places() []string {
	places := slices.Clone(s.Roots)
	for _, guard := range s.Guards {
		if !slices.Contains(places, guard.Tree) {
			places = append(places, guard.Tree)
		}
	}
	return places
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(dir string) bool {
		return inAny(dir, b) || slices.ContainsFunc(b, func(other string) bool { return fence.Within(other, dir) })
	})
}

func inAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fence.Within(path, dir) })
}

// NamesFile tells state.json from plugins and .tool.
func NamesFile(path string) bool { return strings.Contains(filepath.Base(path)[1:], ".") }

// from reads a relative path as from dir.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
