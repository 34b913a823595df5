package flowtest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

const snapshotRefs = "refs/hmz/snapshots/"

// contents maps paths to whole files.
type contents map[string]string

// A tree simulates a checkout. It compares and merges whole files, not lines.
type tree struct {
	root        string
	files, base contents // the files now, and those that changes are counted from
	refs        []effect.Bytes
	snapshots   map[string]contents
	repo        *repository // shared with its copies
	removed     bool
}

func newTree(root string, from contents) *tree {
	t := &tree{root: root, files: contents{}, base: maps.Clone(from), snapshots: map[string]contents{}, repo: newRepository()}
	maps.Copy(t.files, from)
	return t
}

func (t *tree) snapshot(name string) effect.Bytes {
	ref := effect.Bytes(snapshotRefs + cmp.Or(name, strconv.Itoa(len(t.refs)+1)))
	t.refs = append(slices.DeleteFunc(t.refs, func(old effect.Bytes) bool { return old == ref }), ref)
	t.snapshots[string(ref)] = maps.Clone(t.files)
	return ref
}

// at returns a copy of the files of the snapshot that ref names. For any other ref, it returns a copy of otherwise.
func (t *tree) at(ref string, otherwise contents) contents {
	files, found := t.snapshots[ref]
	if !found {
		files = otherwise
	}
	return newTree("", files).files
}

// changed returns the paths that differ, in order.
func changed(before, after contents) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(name string) bool { return same(before, after, name) })
}

func same(a, b contents, name string) bool {
	inA, hasA := a[name]
	inB, hasB := b[name]
	return inA == inB && hasA == hasB
}

func (t *tree) diff(since string) effect.Bytes {
	var patch strings.Builder
	before := t.at(since, t.base)
	for _, name := range t.changed(before) {
		fmt.Fprintf(&patch, "diff --git a/%[1]s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n%s%s", name, lines("-", before[name]), lines("+", t.files[name]))
	}
	return effect.Bytes(patch.String())
}

// lines puts prefix before each line of text, and a newline after.
func lines(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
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

// take gives a path the content that it has in from, or deletes it.
func (files contents) take(from contents, name string) {
	content, found := from[name]
	if found {
		files[name] = content
	} else {
		delete(files, name)
	}
}

// changed returns the paths that differ from before, except those that git would ignore.
func (t *tree) changed(before contents) []string {
	return slices.DeleteFunc(changed(before, t.files), func(name string) bool {
		_, was := before[name]
		return (!was || before.ignores(name)) && t.files.ignores(name)
	})
}

// checkOut returns the files of a new copy at ref, with the tree's ignored files.
func (t *tree) checkOut(ref string) contents {
	c, isCommit := t.repo.commits[ref]
	if !isCommit {
		return t.at(ref, t.files)
	}
	files := maps.Clone(t.files)
	maps.DeleteFunc(files, func(name, _ string) bool { return !t.files.ignores(name) })
	maps.Copy(files, c.files)
	return files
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

// A repository simulates git's commits and branches. It has no git hooks.
type repository struct {
	commits map[string]commit
	landed  []string          // the branch's commits, oldest first; the first is where it began
	kept    map[string]string // commits, by the name of their branch
}

type commit struct {
	parent, message string
	files           contents
}

func newRepository() *repository {
	return &repository{commits: map[string]commit{}, kept: map[string]string{}}
}

func (repo *repository) add(c commit) string {
	id := fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, c)))
	repo.commits[id] = c
	return id
}

func (repo *repository) tip() string { return repo.landed[len(repo.landed)-1] }

// log returns the messages of the commits that have landed, oldest first.
func (repo *repository) log() (messages []string) {
	for _, id := range repo.landed[min(1, len(repo.landed)):] {
		messages = append(messages, repo.commits[id].message)
	}
	return messages
}

// branches returns the files of each branch that keep() made.
func (repo *repository) branches() *starlark.Dict {
	branches := new(starlark.Dict)
	for _, name := range slices.Sorted(maps.Keys(repo.kept)) {
		_ = branches.SetKey(starlark.String(name), stringDict(repo.commits[repo.kept[name]].files)) // a new dict takes any string
	}
	return branches
}

// change returns a tree whose changes are those that the commit made.
func (repo *repository) change(id string) (*tree, error) {
	c, found := repo.commits[id]
	if !found {
		return nil, failure.New(failure.NotFound, "there is no commit %q", id)
	}
	return &tree{root: id, base: repo.commits[c.parent].files, files: c.files}, nil
}
