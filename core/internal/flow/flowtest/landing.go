package flowtest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// A history stands for a repository's commits. It has no hooks.
type history struct {
	commits map[string]commit
	landed  []string          // oldest first; the first is where the branch began
	kept    map[string]string // commits, by the name of their branch
}

type commit struct {
	parent, message string
	files           contents
}

func newHistory() *history { return &history{commits: map[string]commit{}, kept: map[string]string{}} }

func (h *history) add(c commit) string {
	id := fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, c)))
	h.commits[id] = c
	return id
}

func (h *history) tip() string { return h.landed[len(h.landed)-1] }

// log returns the messages of the commits that have landed, oldest first.
func (h *history) log() (messages []string) {
	for _, id := range h.landed[min(1, len(h.landed)):] {
		messages = append(messages, h.commits[id].message)
	}
	return messages
}

// branches returns the files of each branch that keep() made.
func (h *history) branches() *starlark.Dict {
	branches := new(starlark.Dict)
	for _, name := range slices.Sorted(maps.Keys(h.kept)) {
		_ = branches.SetKey(starlark.String(name), stringDict(h.commits[h.kept[name]].files)) // a new dict takes any string
	}
	return branches
}

// change returns a commit as a tree whose changes are that commit's.
func (h *history) change(id string) (*tree, error) {
	c, found := h.commits[id]
	if !found {
		return nil, failure.New(failure.NotFound, "there is no commit %q", id)
	}
	return &tree{root: id, base: h.commits[c.parent].files, files: c.files}, nil
}

// ignores reports whether a line of the top .gitignore names the path, or a folder above it.
func (files contents) ignores(name string) bool {
	parts := strings.Split(name, "/")
	for line := range strings.Lines(files[".gitignore"]) {
		if slices.Contains(parts, strings.Trim(line, "/\n")) {
			return true
		}
	}
	return false
}

// changed returns the paths that differ from before, less the ignored files.
func (t *tree) changed(before contents) []string {
	return slices.DeleteFunc(changed(before, t.files), func(name string) bool {
		_, was := before[name]
		return (!was || before.ignores(name)) && t.files.ignores(name)
	})
}

// checkOut returns the files of a new copy at ref, with the tree's ignored files.
func (t *tree) checkOut(ref string) contents {
	c, isCommit := t.history.commits[ref]
	if !isCommit {
		return t.at(ref, t.files)
	}
	files := maps.Clone(t.files)
	maps.DeleteFunc(files, func(name, _ string) bool { return !t.files.ignores(name) })
	maps.Copy(files, c.files)
	return files
}

// take gives a path the content that it has in from, or deletes it.
func (files contents) take(from contents, name string) {
	content, found := from[name]
	if found {
		files[name] = content
	} else {
		delete(files, name)
	}
}

// withChanges returns base with what has changed in t since before.
func (t *tree) withChanges(base, before contents) contents {
	files := contents{}
	maps.Copy(files, base)
	for _, name := range t.changed(before) {
		files.take(t.files, name)
	}
	return files
}

// landing carries out an [effect.Landing] in p.
func (all places) landing(p *place, request effect.Landing) error {
	h := p.history
	switch e := request.(type) {
	case *effect.Branch:
		if len(h.landed) == 0 {
			h.landed = []string{h.add(commit{files: p.withChanges(nil, nil)})}
		}
		e.Result = effect.BranchResult{Ref: "refs/heads/main", Start: h.tip(), Epic: "test"}
	case *effect.Tip:
		e.Result = effect.TipResult{Commit: h.tip(), CheckedOut: true}
		if kept := h.kept[strings.TrimPrefix(string(e.Ref), "refs/heads/")]; kept != "" {
			e.Result = effect.TipResult{Commit: kept}
		}
	case *effect.Head:
		e.Result = "main"
	case *effect.Commit:
		source, err := all.find(e.Source)
		if err != nil {
			return err
		}
		files := source.withChanges(h.commits[e.Base].files, source.base)
		if !maps.Equal(files, h.commits[e.Base].files) {
			e.Result.Commit = h.add(commit{e.Base, e.Message, files})
		}
	case *effect.Land:
		return p.land(e)
	case *effect.Keep:
		h.kept[e.Name] = e.Commit
		if e.Drop {
			delete(h.kept, e.Name)
		}
	case *effect.Pick:
		change, err := h.change(e.Commit)
		if err != nil {
			return err
		}
		apply := &effect.Apply{Mark: true}
		err = p.apply(change, apply)
		e.Result = apply.Result.Conflicts
		return err
	case *effect.Baseline:
		e.Result = e.To
		if e.To == "" {
			e.Result = h.add(commit{files: maps.Clone(p.files)})
		}
		p.base = h.commits[e.Result].files
	case *effect.Changes:
		e.Result = p.changes(e.Since)
	case *effect.Restore:
		for _, name := range e.Paths {
			p.files.take(p.base, path.Join(p.prefix, name))
		}
	case *effect.Patch:
		return p.patch(e)
	case *effect.Ignored:
		e.Result = p.ignored(all[e.Source].files)
	case *effect.Borrow:
		p.borrow(all[e.Source].files, e.Paths)
	}
	return nil
}

func (p *place) land(e *effect.Land) error {
	h := p.history
	change, err := h.change(e.Commit)
	if err != nil || h.commits[e.Commit].parent != h.tip() {
		return err
	}
	change.files = maps.Clone(change.files)
	for _, name := range e.Spare {
		name = path.Join(p.prefix, name)
		if !same(p.files, change.base, name) {
			change.files.take(change.base, name)
		}
	}
	if err := p.apply(change, &effect.Apply{}); err != nil {
		return err
	}
	h.landed, e.Result.Commit = append(h.landed, e.Commit), e.Commit
	return nil
}

func (p *place) patch(e *effect.Patch) error {
	read := &effect.Read{Path: e.Path}
	if err := p.read(read); err != nil {
		return err
	}
	var content string
	content, e.Result = e.Edits.Apply(string(read.Result))
	return p.write(entries{{e.Path, starlark.String(content)}})
}

func (p *place) changes(since string) (changes []effect.Change) {
	before := p.at(since, p.base)
	if c, isCommit := p.history.commits[since]; isCommit {
		before = c.files
	}
	for _, name := range p.changed(before) {
		how := "modified"
		if _, was := before[name]; !was {
			how = "added"
		}
		if _, is := p.files[name]; !is {
			how = "deleted"
		}
		changes = append(changes, effect.Change{Path: effect.Bytes(strings.TrimPrefix(name, p.prefix)), How: how})
	}
	return changes
}

// ignored knows one kind of dependency.
func (p *place) ignored(original contents) (ignored effect.IgnoredResult) {
	const dependencies = "node_modules"
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		_, isKnown := original[name]
		switch {
		case !p.files.ignores(name):
		case strings.HasPrefix(name, p.prefix+dependencies+"/"):
			ignored.Dependencies = []effect.Bytes{dependencies}
		case !isKnown:
			ignored.New = append(ignored.New, effect.Bytes(strings.TrimPrefix(name, p.prefix)))
		case !same(p.files, original, name):
			ignored.Modified = append(ignored.Modified, effect.Bytes(strings.TrimPrefix(name, p.prefix)))
		}
	}
	return ignored
}

func (p *place) borrow(source contents, paths []string) {
	for _, name := range changed(p.files, source) {
		isWanted := slices.ContainsFunc(paths, func(wanted string) bool { return strings.HasPrefix(name+"/", path.Join(p.prefix, wanted)+"/") })
		if isWanted {
			p.files.take(source, name)
		}
	}
}
