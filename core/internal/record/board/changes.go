package board

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// patchesFolder has a folder for each item that has worked in copies of its own, with a patch for each copy.
const patchesFolder = "items"

// A change is the size of what an item has changed in one folder.
type change struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Seen stands for the files of the turns that are summed up here, so that none is counted twice.
	Seen []string `json:"seen,omitempty"`

	Rank   int  `json:"rank,omitempty"`   // higher for the copy that the item has changed later
	Hidden bool `json:"hidden,omitempty"` // a later copy has taken its place
}

// counted returns what the change adds to its item's sums.
func (c change) counted() change {
	if c.Hidden {
		return change{}
	}
	return c
}

// maxSeen bounds the size of an item's record. Past it, a file that two turns change may be counted twice.
const maxSeen = 256

// measure returns the size of a patch that git has made.
func measure(patch string) (c change) {
	inHunk := false
	for line := range strings.Lines(patch) {
		switch {
		case strings.HasPrefix(line, "diff --git "):
			c.Files++
			c.Seen = append(c.Seen, keyOf(line)[:8])
			inHunk = false
		case strings.HasPrefix(line, "@@"):
			inHunk = true
		case inHunk && line[0] == '+':
			c.Added++
		case inHunk && line[0] == '-':
			c.Removed++
		}
	}
	return c
}

func keyOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func (c change) plus(turn change) change {
	c.Added += turn.Added
	c.Removed += turn.Removed
	for _, file := range turn.Seen {
		if slices.Contains(c.Seen, file) {
			continue
		}
		c.Files++
		if len(c.Seen) < maxSeen {
			c.Seen = append(c.Seen, file)
		}
	}
	return c
}

func (e *Entry) setChange(folder string, c change) {
	if e.Folders == nil {
		e.Folders = map[string]change{}
	}
	before := e.Folders[folder].counted()
	e.Folders[folder] = c
	c = c.counted()
	e.Files += c.Files - before.Files
	e.Added += c.Added - before.Added
	e.Removed += c.Removed - before.Removed
}

// Use says that the named item, or with "" the run itself, works in a folder. It reports whether all
// the work there is still that of one item, so that the folder's net diff is worth taking.
func (t *Tracker) Use(name, folder string) (owned bool) {
	folder = keyOf(folder)
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.named[name]
	owner, used := t.owners[folder]
	if !used {
		owner = e
	}
	for owner != nil && !owner.contains(e) {
		owner = owner.parent
	}
	t.owners[folder] = owner
	return owner != nil
}

// HasChangedElsewhere reports whether the named item has changes, but none in a folder. Such a folder
// only serves to check or to merge that work, and what commands leave there is no part of it.
func (t *Tracker) HasChangedElsewhere(name, folder string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	item := t.named[name].itemOrSelf()
	if item == nil {
		return false
	}
	_, counts := item.Folders[keyOf(folder)]
	return !counts && item.Files > 0
}

// AddPatch adds what one turn has changed in a folder to the named item, and to those around it.
func (t *Tracker) AddPatch(name, folder, patch string) {
	if name == "" {
		return
	}
	turn := measure(patch)
	folder = keyOf(folder)
	defer t.change()()
	for e := range t.named[name].lineage {
		e.setChange(folder, e.Folders[folder].plus(turn))
	}
}

// SetPatch takes all that has changed in a copy since it was made, already masked. For the items
// that hold all the work in that copy, it takes the place of the sum of their turns.
func (t *Tracker) SetPatch(folder, patch string) error {
	net := measure(patch)
	net.Seen = net.Seen[:min(len(net.Seen), maxSeen)]
	folder = keyOf(folder)
	defer t.change()()
	owner := t.owners[folder]
	if owner == nil {
		return nil
	}
	item := owner.itemOrSelf()
	copies := t.copiesOf(item)
	if len(copies) > 0 {
		net.Rank = item.Folders[copies[0]].Rank + 1
	}
	for e := range owner.lineage {
		e.setChange(folder, net)
	}
	flipped := t.hideSuperseded(item)
	return t.file.savePatch(item.Name, folder, patch, flipped)
}

// copiesOf returns the folders that an item has had to itself, the one that it changed last first.
func (t *Tracker) copiesOf(item *Entry) (folders []string) {
	for folder := range item.Folders {
		if t.owners[folder].itemOrSelf() == item {
			folders = append(folders, folder)
		}
	}
	slices.SortFunc(folders, func(a, b string) int {
		return cmp.Or(item.Folders[b].Rank-item.Folders[a].Rank, cmp.Compare(a, b))
	})
	return folders
}

// hideSuperseded leaves out each of an item's copies that has a changed file in common with a later one. That is the
// same work again, as when it is picked into a fresh copy to be merged. It returns whether each copy that it has hidden or shown is hidden.
func (t *Tracker) hideSuperseded(item *Entry) (flipped map[string]bool) {
	flipped = map[string]bool{}
	shown := map[string]bool{}
	for _, folder := range t.copiesOf(item) {
		c := item.Folders[folder]
		hidden := slices.ContainsFunc(c.Seen, func(file string) bool { return shown[file] })
		for _, file := range c.Seen {
			shown[file] = shown[file] || !hidden
		}
		if hidden == c.Hidden {
			continue
		}
		c.Hidden = hidden
		flipped[folder] = hidden
		for e := range t.owners[folder].lineage {
			e.setChange(folder, c)
		}
	}
	return flipped
}

// savePatch keeps the patch of one of an item's copies. The patches of hidden copies get another suffix, so that [Patch] passes over them.
func (w *writer) savePatch(item, folder, patch string, flipped map[string]bool) error {
	if w == nil {
		return nil
	}
	dir := filepath.Join(w.dir, patchesFolder, keyOf(item))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for other, hidden := range flipped {
		from, to := other+".hidden", other+".patch"
		if hidden {
			from, to = to, from
		}
		_ = os.Rename(filepath.Join(dir, from), filepath.Join(dir, to)) // a copy whose net diff could not be taken has no file
	}
	draft := filepath.Join(dir, ".draft")
	if err := os.WriteFile(draft, []byte(patch), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(dir, folder+".patch"))
}

func (e *Entry) itemOrSelf() *Entry {
	if item := e.item(); item != nil {
		return item
	}
	return e
}

// Patch returns the net diff of the copies that the named item has had to itself, in this run or one
// that it resumes. If it has had none, the error is [fs.ErrNotExist], and its turns' diffs tell what it changed.
func Patch(epicDir, name string) ([]byte, error) {
	dir := filepath.Join(epicDir, patchesFolder, keyOf(name))
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	patches := map[string][]byte{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".patch" {
			continue
		}
		if patches[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	if len(patches) == 0 {
		return nil, fs.ErrNotExist
	}
	var whole []byte
	for _, file := range slices.Sorted(maps.Keys(patches)) {
		whole = append(whole, patches[file]...)
	}
	return whole, nil
}
