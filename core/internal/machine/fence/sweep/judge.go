package sweep

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/gitconfig"
)

// lfsHook matches the hooks that git-lfs installs by itself. Their message varies with its version.
var lfsHook = `^#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo|printf) >&2( "([\w .,:;'/()%-]|\\n)*")+; exit 2; \}\ngit lfs [a-z-]+ "\$@"\n$`

// A judge decides what to undo at one guarded path.
type judge struct {
	Guard
	was, now state
	twin     state           // the state of Guard.Twin
	repos    map[string]bool // the repositories that are swept
	scope    *Scope
}

// A verdict says what to undo. Its names are relative to the guarded path.
type verdict struct {
	aside []string // the names to set aside, each with all that is in it
	back  state    // the entries to put back
}

func (j *judge) verdict() (v verdict) {
	v.back = state{}
	for _, name := range slices.Sorted(maps.Keys(j.now)) {
		if before, known := j.was[name]; known && before.equals(j.now[name]) || covered(name, v.aside) {
			continue
		}
		if reverted, isConfig := j.revertConfig(name); isConfig {
			if !reverted.equals(j.now[name]) {
				v.aside = []string{name}
				v.back[name] = reverted
			}
			return v
		}
		if !j.isHarmless(name) {
			v.aside = append(v.aside, name)
		}
	}
	for name, e := range j.was {
		if _, there := j.now[name]; !there || covered(name, v.aside) {
			v.back[name] = e
		}
	}
	if j.Kind == GitPointer && j.was["."].Mode.IsDir() {
		clear(v.back) // putting back an empty .git folder would be of no use
	}
	return v
}

func covered(name string, by []string) bool {
	return slices.ContainsFunc(by, func(dir string) bool { return dir == "." || fence.Within(name, dir) })
}

// revertConfig returns a git config file with its harmless changes kept, and the others reverted.
func (j *judge) revertConfig(name string) (reverted entry, isConfig bool) {
	before, now := j.was["."], j.now[name]
	if j.Kind != GitConfig || name != "." || !isWholeFile(now) || !isWholeFile(before) {
		return entry{}, false
	}
	copied := gitconfig.Split(string(j.twin["."].Content))
	text, _ := gitconfig.Revert(string(before.Content), string(now.Content), func(line gitconfig.Line) bool {
		if line.Name == "core.worktree" { // a submodule's git folder has this setting
			top := fence.Resolved(from(j.Repo, line.Value))
			return filepath.Base(j.Repo) != ".git" && (fence.WithinAny(top, j.scope.Roots) || fence.WithinAny(top, j.scope.Shown))
		}
		return line.IsPlain() || j.was == nil && slices.Contains(copied, line)
	})
	now.Content = []byte(text)
	return now, true
}

// isWholeFile reports whether e is a regular file whose content is known. The zero entry counts as an empty file.
func isWholeFile(e entry) bool { return e.Mode.IsRegular() && !e.Partial }

func (j *judge) isHarmless(name string) bool {
	now := j.now[name]
	before, known := j.was[name]
	if twin, has := j.twin[name]; has && (!known || !before.Mode.IsDir()) && twin.equals(now) {
		return true
	}
	switch {
	case j.Kind == GitPointer:
		return j.isHarmlessPointer()
	case now.Mode.IsDir():
		return !known && !now.Partial && j.isHarmlessFolder(name)
	case !isWholeFile(now):
		return false
	case j.isRestored(name):
		return true
	case j.Kind == GitHooks:
		return (!known || isLFSHook(before)) && isLFSHook(now)
	case len(j.Keys) > 0 && name == ".":
		return sameKeys(before.Content, now.Content, j.Keys)
	}
	return false
}

// isRestored reports whether the CLI will overwrite a file before it runs it. It cannot overwrite a
// link or a read-only file.
func (j *judge) isRestored(name string) bool {
	now := j.now[name]
	return slices.Contains(j.Restored, name) && isWholeFile(now) && now.Mode&0o600 == 0o600
}

func isLFSHook(e entry) bool {
	matches, _ := regexp.Match(lfsHook, e.Content) // seldom needed, so not compiled at every start
	return matches
}

// isHarmlessFolder reports whether a new folder may stay. If it does, its entries are judged next.
func (j *judge) isHarmlessFolder(name string) bool {
	switch {
	case name == "." && j.Kind == GitHooks:
		return true
	case name == "." && (j.Kind != Settings || NamesFile(j.Path)):
		return false // a folder in place of a settings file would keep the CLI from reading or saving that file
	}
	for below, e := range j.now {
		if (!e.Mode.IsDir() || e.Partial) && covered(below, []string{name}) && !j.isRestored(below) {
			return false
		}
	}
	return true
}

func (j *judge) isHarmlessPointer() bool {
	now, isDotGit := j.now["."], filepath.Base(j.Path) == ".git"
	if now.Mode.IsDir() {
		return isDotGit && (j.was == nil || j.Top != "") // the files in a .git folder have guards of their own
	}
	if j.Top == "" || now.Partial {
		return false // nothing may lead the workdir's own git elsewhere
	}
	named := string(now.Content)
	if !now.isLink() {
		named = strings.TrimPrefix(strings.TrimRight(named, "\r\n"), "gitdir: ")
	}
	if named == "" {
		return true // the file is empty because git is still writing it
	}
	dir := filepath.Dir(j.Path)
	target := from(dir, named)
	if filepath.IsAbs(named) {
		dir = ""
	}
	// Refuse a target that is reached through a link, since the link could be changed later.
	if real, err := filepath.EvalSymlinks(dir + "/" + named); err == nil && real != target {
		return false
	}
	if !isDotGit && filepath.Dir(j.Repo) != target+"/worktrees" {
		return false
	}
	return j.repos[target] && obstacleAt(target).stop == "" || fence.WithinAny(target, j.scope.Shown)
}

// sameKeys reports whether two JSON texts agree on those keys, at any depth. An empty value counts as none.
func sameKeys(was, now []byte, keys []string) bool {
	var before, after any
	if len(was) > 0 && json.Unmarshal(was, &before) != nil || json.Unmarshal(now, &after) != nil {
		return false
	}
	a, _ := json.Marshal(only(before, keys)) // values that were just decoded cannot fail to marshal
	b, _ := json.Marshal(only(after, keys))
	return bytes.Equal(a, b)
}

func only(value any, keys []string) map[string]any {
	kept := map[string]any{}
	object, _ := value.(map[string]any)
	for key, inner := range object {
		if !slices.Contains(keys, key) {
			inner = only(inner, keys)
		}
		if text, _ := json.Marshal(inner); !slices.Contains([]string{"{}", "[]", `""`, "false", "null"}, string(text)) {
			kept[key] = inner
		}
	}
	return kept
}
