package flowverse

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/fsutil/tree"
)

// stale is the age at which a staged release has no live writer.
const stale = 10 * time.Minute

// A Change is a release that was installed.
type Change struct {
	Ref     string `json:"ref"` // @verse/[owner/]name
	Version string `json:"version"`
	From    string `json:"from"` // the version that it replaced, if any
	Commit  string `json:"commit"`
	Asks    []Ask  `json:"asks"`
	Widens  bool   `json:"widens"`
}

// Consent is asked before installed flows are replaced by releases that ask for
// more. If it returns an error, nothing is replaced.
type Consent func(wider []Change) error

func (v verse) ref(id string) string { return "@" + v.name + "/" + id }

// install puts the releases in place, in order. Every release is fetched and
// checked before the first is swapped in, so a refusal changes nothing.
func (v verse) install(ctx context.Context, plan []release.Release, consent Consent) ([]Change, error) {
	installed, err := v.records()
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(installed))
	changes, staged := make([]Change, len(plan)), make([]string, len(plan))
	for i, r := range plan {
		// A bare flow's folder would be its namesake owner's too.
		if j := slices.IndexFunc(ids, func(id string) bool { return id == r.Owner || strings.HasPrefix(id, r.ID()+"/") }); j >= 0 {
			return nil, fmt.Errorf("%s and %s would share a folder; keep only one of them installed", r.ID(), ids[j])
		}
		ids = append(ids, r.ID())
		if staged[i], err = tree.Stage(filepath.Join(v.dir, r.ID()), 0o777, stale); err != nil {
			return nil, err
		}
		defer v.dropOwner(r.Owner)
		defer os.RemoveAll(staged[i])
		if changes[i], err = v.stage(ctx, r, staged[i]); err != nil {
			return nil, fmt.Errorf("cannot install %s: %w", r, err)
		}
	}
	wider := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !c.Widens })
	if len(wider) > 0 {
		if err := consent(wider); err != nil {
			return nil, err
		}
	}
	for i, r := range plan {
		if err := tree.Replace(staged[i], filepath.Join(v.dir, r.ID())); err != nil {
			return changes[:i], err
		}
	}
	return changes, nil
}

// dropOwner removes an owner's folder if it is empty.
func (v verse) dropOwner(owner string) {
	if owner != "" {
		_ = os.Remove(filepath.Join(v.dir, owner))
	}
}

// stage fills dir with a release, its skills and its record.
func (v verse) stage(ctx context.Context, r release.Release, dir string) (Change, error) {
	change := Change{Ref: v.ref(r.ID()), Version: r.Version, Commit: r.Commit}
	checkout, err := r.URL.Checkout(ctx, r.Commit)
	if err != nil {
		return change, err
	}
	found, err := locateIn(checkout, r.Subdir, r.Name)
	if err != nil {
		return change, err
	}
	files, err := found.contents()
	if err == nil {
		err = tree.Write(dir, files)
	}
	if err != nil {
		return change, err
	}
	module, err := source{folder("", dir), r.Name, entryFile}.load()
	if err != nil { // the folder will be gone when this is read
		return change, errors.New(strings.ReplaceAll(err.Error(), dir+"/", ""))
	}
	change.Asks = asks(module)
	if old, ok := v.record(r.ID()); ok {
		var before []Ask // none, if it no longer loads
		if found, ok := v.lookup(r.ID()); ok {
			if module, err := found.load(); err == nil {
				before = asks(module)
			}
		}
		markWider(change.Asks, before)
		change.From, change.Widens = old.Version, slices.ContainsFunc(change.Asks, func(a Ask) bool { return a.Wider })
	}
	skills, err := addSkills(ctx, dir, module)
	if err != nil {
		return change, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // for the < and > of ranges
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(record{v.name, r, skills}) // plain data
	return change, tree.Write(dir, []tree.File{{Path: recordFile, Data: text.Bytes()}})
}
