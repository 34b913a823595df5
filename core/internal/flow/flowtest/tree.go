package flowtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

const snapshotRefs = "refs/hmz/snapshots/"

// contents maps paths to whole files.
type contents map[string]string

// A tree stands for a checkout. It knows whole files, not lines.
type tree struct {
	root        string
	files, base contents // now, and when it was made
	refs        []effect.Bytes
	snapshots   map[string]contents
	history     *history // shared with its copies
	removed     bool
}

func newTree(root string, from contents) *tree {
	t := &tree{root: root, files: contents{}, base: maps.Clone(from), snapshots: map[string]contents{}, history: newHistory()}
	maps.Copy(t.files, from)
	return t
}

func (t *tree) snapshot(name string) effect.Bytes {
	ref := effect.Bytes(snapshotRefs + cmp.Or(name, strconv.Itoa(len(t.refs)+1)))
	t.refs = append(slices.DeleteFunc(t.refs, func(old effect.Bytes) bool { return old == ref }), ref)
	t.snapshots[string(ref)] = maps.Clone(t.files)
	return ref
}

// at returns a copy of the snapshot that ref names, or for any other ref of otherwise.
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

func (p *place) apply(source *tree, e *effect.Apply) error {
	merged := maps.Clone(p.files)
	for _, name := range source.changed(source.base) {
		if same(p.files, source.files, name) {
			continue
		}
		shown := effect.Bytes(strings.TrimPrefix(name, p.prefix))
		e.Result.Files = append(e.Result.Files, shown)
		theirs, kept := source.files[name]
		switch {
		case !same(p.files, source.base, name):
			e.Result.Conflicts = append(e.Result.Conflicts, shown)
			merged[name] = "<<<<<<< ours\n" + lines("", p.files[name]) + "=======\n" + lines("", theirs) + ">>>>>>> theirs\n"
		case kept:
			merged[name] = theirs
		default:
			delete(merged, name)
		}
	}
	if len(e.Result.Conflicts) > 0 && !e.Mark {
		return failure.New(failure.Conflict, "both %s and %s changed %s; nothing was changed", p.root, source.root, e.Result.Conflicts)
	}
	p.files = merged
	return nil
}
