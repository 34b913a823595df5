// Package sweep undoes what a fenced process did to files that would later run outside the fence, such as git's hooks,
// wherever no mount could keep them read-only. It takes a baseline of those files before the process starts, and
// afterwards puts them back. What it finds in their place is set aside, and never destroyed. docs/reference/security.md describes
// this for users.
package sweep

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/gitconfig"
)

// A Kind says which changes to a guarded path are harmless.
type Kind uint8

// The kinds of guard.
const (
	Strict     Kind = iota // no change is harmless
	Settings               // a CLI may make an empty folder
	GitConfig              // settings that name no program may change
	GitHooks               // samples and the hooks of git-lfs may be added
	GitPointer             // a .git or a commondir may lead to a git folder that is swept too
	Link                   // a link on the way to a guarded path; no change is harmless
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
	Why  string // why it is guarded, in words for the user
	Kind Kind
	// Repo is the git folder or the .git file that the path belongs to, or "". If that is deleted as a
	// whole, the path is not put back.
	Repo string
	// Top is the top folder of the repository, if a search found it. It is "" for a guard that came with the scope.
	Top string
	// Twin is a guarded path that a new file here may be a copy of, as in a new worktree.
	Twin string
	// Keys is for a JSON file that its CLI rewrites. If it is set, only changes to these keys matter.
	Keys []string
	// Restored names the files in this folder that the CLI overwrites before it runs them, so that a
	// change to one is harmless.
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
	// Shown are further folders that a new .git file may point into. The fence shows the process's own
	// files at these paths.
	Shown []string
	// Lasting marks a process that has no turns to be swept after, and runs for as long as its flow.
	Lasting bool
}

// rootOf returns the root whose search reaches path, or "".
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

// folders returns the folders in which the scope guards anything.
func (s *Scope) folders() []string {
	folders := slices.Clone(s.Roots)
	for _, guard := range s.Guards {
		if !slices.Contains(folders, guard.Tree) {
			folders = append(folders, guard.Tree)
		}
	}
	return folders
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(dir string) bool {
		return fence.WithinAny(dir, b) || slices.ContainsFunc(b, func(other string) bool { return fence.Within(other, dir) })
	})
}

// NamesFile reports whether a path looks like a file's, such as state.json, and not like a folder's,
// such as plugins or .tool.
func NamesFile(path string) bool { return strings.Contains(filepath.Base(path)[1:], ".") }

// from returns path as an absolute one. A relative path starts at dir.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// repos returns the repositories that were found, as [Guard.Repo] names them.
func (f searchResult) repos() map[string]bool {
	repos := map[string]bool{}
	for _, dir := range f.gitDirs {
		repos[dir] = true
	}
	for _, top := range f.tops {
		repos[top+"/.git"] = true
	}
	return repos
}

// guardsOf returns the guards of the repositories that were found, less those that known has.
func (s *Scope) guardsOf(found searchResult, known map[string]bool) (guards []Guard) {
	add := func(guard Guard) {
		guard.Tree = s.rootOf(guard.Path)
		if guard.Tree != "" {
			guards = append(guards, guard)
		}
	}
	for _, dir := range found.gitDirs {
		if known[dir] {
			continue
		}
		top, _, _ := strings.Cut(dir+"/", "/.git/")
		top = filepath.Clean(top)
		add(Guard{Path: dir + "/config", Kind: GitConfig, Why: WhyConfig, Repo: dir, Top: top})
		add(Guard{Path: dir + "/config.worktree", Kind: GitConfig, Why: WhyConfig, Repo: dir, Top: top, Twin: filepath.Join(dir, "../../config.worktree")})
		add(Guard{Path: dir + "/hooks", Kind: GitHooks, Why: WhyHooks, Repo: dir, Top: top})
		add(Guard{Path: dir + "/commondir", Kind: GitPointer, Why: WhyPointer, Repo: dir, Top: top})
	}
	for _, top := range found.tops {
		dotGit := top + "/.git"
		if known[dotGit] {
			continue
		}
		add(Guard{Path: dotGit, Kind: GitPointer, Why: WhyPointer, Repo: dotGit, Top: top})
		hasOwnSettings := obstacleAt(dotGit).stop == ""
		for _, guard := range s.AtTop {
			if guard.Kind == GitHooks && hasOwnSettings {
				continue // core.hooksPath of the outer repository does not apply to one with its own settings
			}
			guard.Path = filepath.Join(top, guard.Path)
			guard.Repo = dotGit
			guard.Top = top
			add(guard)
		}
	}
	return guards
}

// ledTo returns guards for the files that a guarded path, in the state was, makes git read or run.
func (s *Scope) ledTo(guard Guard, was state) (guards []Guard) {
	add := func(path string, kind Kind, why string) {
		path = fence.Resolved(path)
		if root := s.rootOf(path); root != "" && !fence.Within(guard.Top, path) {
			guards = append(guards, Guard{Path: path, Tree: root, Kind: kind, Why: why, Repo: guard.Repo, Top: guard.Top})
		}
	}
	for name, e := range was {
		if e.isLink() && (guard.Kind == GitHooks || guard.Kind == GitConfig) {
			add(from(filepath.Dir(filepath.Join(guard.Path, name)), string(e.Content)), guard.Kind, guard.Why)
		}
	}
	if guard.Kind != GitConfig || !was["."].Mode.IsRegular() {
		return guards
	}
	top := guard.Top
	for _, line := range gitconfig.Split(string(was["."].Content)) {
		switch {
		case line.Name == "core.worktree":
			top = from(guard.Repo, line.Value)
		case line.IsInclude():
			add(from(filepath.Dir(guard.Path), line.Value), GitConfig, WhyConfig)
		case line.IsHooksPath():
			add(from(top, line.Value), GitHooks, WhyHooks)
		}
		for _, word := range line.CommandWords() {
			if info, err := os.Stat(from(top, word)); err == nil && info.Mode().IsRegular() {
				add(from(top, word), Strict, "git runs it, by "+line.Name)
			}
		}
	}
	return guards
}
