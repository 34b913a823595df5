package checkpoint

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A view is a path as git sees it: ignored or not, and tracked or not.
type view struct {
	path         string // from the top of its repository, or of a workspace that is in none
	rules        []rule
	userRules    []rule          // those that hold in every repository
	index        func() []string // the tracked paths, sorted; nil outside a repository
	ignored      bool
	newlyIgnored bool // and its folder is not
}

// outerView returns the view of the workspace, before its own .git and .gitignore count.
// git is the tree of the site's GitDir.
func (f *forest) outerView(where site, git *node) view {
	v := view{userRules: parseRules("", userExcludes())}
	v.rules = v.userRules
	if where.GitDir == "" {
		return v
	}
	v = v.inRepository(f, git, string(where.Worktree))
	top := where.top()
	for step := range strings.SplitSeq(string(where.Prefix), "/") {
		if step != "" {
			v = v.withRules(readSmall(filepath.Join(top, v.path, ".gitignore"))).down(step, true)
		}
	}
	if v.ignored { // as in a home that is a repository, whose rules are not about this folder
		v.rules, v.ignored = v.userRules, false
	}
	return v
}

func (v view) inRepository(f *forest, git *node, worktree string) view {
	v.path, v.rules = "", v.userRules
	v.index = sync.OnceValue(func() []string { return f.trackedPaths(git, worktree) })
	return v.withRules(f.smallText(f.at(git, "info/exclude")))
}

func (v view) withRules(text string) view {
	base := ""
	if v.path != "" {
		base = v.path + "/"
	}
	v.rules = append(slices.Clip(v.rules), parseRules(base, text)...)
	return v
}

// enter returns the view inside a folder that has these two entries, or nil for each.
func (v view) enter(f *forest, git, gitignore *node) view {
	if git.is(folder) || git.is(file) && v.path != "" {
		v = v.inRepository(f, git, "")
	}
	return v.withRules(f.smallText(gitignore))
}

func (f *forest) smallText(n *node) string {
	if !n.is(file) || n.stamp.size > smallFile {
		return ""
	}
	return string(f.read(n))
}

func (v view) down(name string, isFolder bool) view {
	v.path = path.Join(v.path, name)
	v.newlyIgnored = !v.ignored && name != ".git" && ignores(v.rules, v.path, isFolder)
	v.ignored = v.ignored || v.newlyIgnored
	return v
}

// tracked reports whether the index has this path, or one below it.
func (v view) tracked() bool {
	if v.index == nil {
		return false
	}
	paths := v.index()
	if _, found := slices.BinarySearch(paths, v.path); found {
		return true
	}
	i, _ := slices.BinarySearch(paths, v.path+"/")
	return i < len(paths) && strings.HasPrefix(paths[i], v.path+"/")
}

// hidden reports whether git would say nothing of this path.
func (v view) hidden() bool { return v.ignored && !v.tracked() }

// A viewer gives the views of paths in one tree of a site.
type viewer struct {
	*forest
	work   *node
	inside map[string]view // by folder
}

func (f *forest) viewer(where site, root *node) *viewer {
	work := f.at(root, workName)
	top := f.outerView(where, f.at(root, gitName)).enter(f, f.at(work, ".git"), f.at(work, ".gitignore"))
	return &viewer{f, work, map[string]view{".": top}}
}

// at takes a path from the workspace.
func (w *viewer) at(name string) view {
	n := w.forest.at(w.work, name)
	return w.in(path.Dir(name)).down(path.Base(name), n.isAnyFolder())
}

func (w *viewer) in(dir string) view {
	v, known := w.inside[dir]
	if !known {
		n := w.forest.at(w.work, dir)
		v = w.in(path.Dir(dir)).down(path.Base(dir), true).enter(w.forest, w.forest.at(n, ".git"), w.forest.at(n, ".gitignore"))
		w.inside[dir] = v
	}
	return v
}

// userExcludes returns the rules of the user's core.excludesFile. It starts git only if a setting may name one.
func userExcludes() string {
	home, _ := os.UserHomeDir()
	config := os.Getenv("XDG_CONFIG_HOME")
	if config == "" {
		config = filepath.Join(home, ".config")
	}
	settings := readSmall(filepath.Join(home, ".gitconfig")) + readSmall(filepath.Join(config, "git/config")) + readSmall(os.Getenv("GIT_CONFIG_GLOBAL"))
	if settings = strings.ToLower(settings); strings.Contains(settings, "excludesfile") || strings.Contains(settings, "[include]") {
		ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
		defer cancel()
		cmd := exec.CommandContext(ctx, "git", "config", "--global", "--includes", "--path", "core.excludesFile")
		cmd.Dir = "/" // and not the workspace, whose settings an agent may have written
		if named, err := cmd.Output(); err == nil {
			return readSmall(strings.TrimSuffix(string(named), "\n"))
		}
	}
	return readSmall(filepath.Join(config, "git/ignore"))
}
