package diff

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/watch"
	"hmz.local/core/internal/machine/copies"
)

// forced are the files that the repository tracks although git ignores them, as after git add --force.
// A tracker's own git add would never take them up.
type forced struct {
	entries  map[string]string // by path from the repository's top, as git update-index reads them
	names    []string          // the same paths from the tracker's folder
	isListed bool
	stamp    watch.Files // of the repository's index, when it was last copied or listed; nil on another machine
}

// listIgnored lists the entries of an index that git ignores.
const listIgnored = `own_git ls-files -z -v --stage --full-name --cached --ignored --exclude-standard -- . "$spec"
`

// entries runs a step that lists entries with their tags, and returns them by path, each with its tag.
func (x *index) entries(ctx context.Context, step string) (map[string]string, error) {
	steps := []string{step}
	if len(x.edits) > 0 {
		steps = []string{applyEdits, step}
	}
	var listing strings.Builder
	err := x.script(ctx, &listing, x.editLines(), steps, nil)
	entries := map[string]string{}
	for line := range strings.SplitSeq(listing.String(), "\x00") {
		if entry, name, isEntry := strings.Cut(line, "\t"); isEntry {
			entries[name] = entry
		}
	}
	return entries, err
}

// plainTag begins an entry that has no mark and no conflict.
const plainTag = "H "

// stampIndex notes how the repository's index was at a moment before it was read.
func (t *Tracker) stampIndex(moment time.Time) {
	if t.files == nil {
		return
	}
	if places, err := t.index.read("places"); err == nil {
		name, _, _ := strings.Cut(places, "\n")
		t.forced.stamp = watch.StampFiles(moment, name)
	}
}

// listForced reads the repository's index if that may have changed, and reports whether it did.
// A run of one turn that leaves the index alone has no need of the list.
func (t *Tracker) listForced(ctx context.Context) (bool, error) {
	f := &t.forced
	if f.stamp != nil && !f.stamp.HaveChanged() && (f.isListed || t.marks < 2) {
		return false, nil
	}
	began := time.Now()
	entries, err := t.index.entries(ctx, "unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY\n"+listIgnored)
	if err != nil {
		return false, err
	}
	*f = forced{entries: map[string]string{}, isListed: true}
	t.stampIndex(began)
	if len(entries) == 0 {
		return true, nil
	}
	r, err := git.Open(ctx, &t.index.env)
	if git.IsNoRepository(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	var names []string
	for name, entry := range entries {
		if strings.HasPrefix(entry, plainTag) {
			names = append(names, name)
		}
	}
	// The user's own ignored files, such as .env, are no part of a copy's work.
	carried, err := r.CarriedAmong(names)
	isCarried := copies.NamesOf(carried)
	for _, name := range names {
		if !isCarried[name] {
			f.entries[name] = strings.TrimPrefix(entries[name], plainTag) + "\t" + name
			f.names = append(f.names, r.Relative(name))
		}
	}
	return true, err
}

// followForced gives the tracker's index the forced files that it lacks, and reports whether there were any.
// Then git must look at everything, and the watch must ask again which folders count.
func (t *Tracker) followForced(ctx context.Context, changes watch.Changes) (bool, error) {
	if !t.index.exists {
		return false, nil
	}
	isNew, err := t.listForced(ctx)
	if err != nil || len(t.forced.names) == 0 {
		return false, err
	}
	changed := copies.NamesOf(changes.Paths)
	if !isNew && !changes.All && !slices.ContainsFunc(t.forced.names, func(name string) bool { return changed.Covering(name) != "" }) {
		return false, nil
	}
	x := &t.index
	own, err := x.entries(ctx, listIgnored)
	if err != nil {
		return false, err
	}
	var missing []string
	for name, entry := range t.forced.entries {
		if own[name] == "" {
			missing = append(missing, entry)
		}
	}
	if len(missing) == 0 {
		return false, nil
	}
	steps := []string{applyEdits}
	if len(x.edits) > 0 { // they are in the index by now, and belong to the mark
		steps = []string{saveTree, applyEdits}
	}
	x.edits, x.facts = nil, nil
	return true, x.script(ctx, io.Discard, missing, steps, nil)
}
