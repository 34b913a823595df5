package sweep

import (
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/gitconfig"
)

// repos returns the names by which guards know the repositories that were found.
func (f finding) repos() map[string]bool {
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
func (s *Scope) guardsOf(found finding, known map[string]bool) (guards []Guard) {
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
		hasOwnSettings := step(dotGit).stop == ""
		for _, guard := range s.AtTop {
			if guard.Kind == GitHooks && hasOwnSettings {
				continue // only the settings of the outer repository lead there
			}
			guard.Path, guard.Repo, guard.Top = filepath.Join(top, guard.Path), dotGit, top
			add(guard)
		}
	}
	return guards
}

// ledTo returns guards for the files that a guarded one, in the state was, has git read or run.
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
