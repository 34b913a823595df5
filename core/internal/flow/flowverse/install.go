package flowverse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/fsutil/tree"
)

// candidateVerses reads [@verse/][owner/]name, and returns the flowverses that it may be in, and the [owner/]name.
func candidateVerses(all []verse, ref string) (_ []verse, id string, err error) {
	id = ref
	if qualified, ok := strings.CutPrefix(ref, "@"); ok {
		var name string
		name, id, _ = strings.Cut(qualified, "/")
		v, err := named(all, name)
		if err != nil {
			return nil, "", err
		}
		all = []verse{v}
	}
	if strings.Contains(id, ":") { // the error does not quote it, since a URL may hold a password
		return nil, "", errors.New("write the flow as [@FLOWVERSE/][OWNER/]NAME; a repository needs no installing: hmz exec -f git+URL")
	}
	if !release.IsID(id) {
		return nil, "", fmt.Errorf("%.80q names no flow of an index; write [@FLOWVERSE/][OWNER/]NAME", id)
	}
	return all, id, nil
}

// verseHolding returns the one flowverse that has the flow ref, and the flow's ID. ids lists the flows of a flowverse, and absent
// is what the error says if none has it.
func verseHolding(all []verse, ref, absent string, ids func(verse) ([]string, error)) (verse, string, error) {
	all, id, err := candidateVerses(all, ref)
	if err != nil {
		return verse{}, "", err
	}
	var found verse
	var known, refs []string
	for _, v := range all {
		held, err := ids(v)
		if err != nil {
			return verse{}, "", err
		}
		known = append(known, held...)
		if slices.Contains(held, id) {
			found = v
			refs = append(refs, v.ref(id))
		}
	}
	_, shipped := officialVerse().lookup(id)
	slices.Sort(known)
	switch {
	case len(refs) == 1:
		return found, id, nil
	case len(refs) > 1:
		err = fmt.Errorf("%s is in several flowverses; write one of: %s", id, strings.Join(refs, ", "))
	case shipped:
		err = errShipped(id)
	case len(known) == 0:
		err = fmt.Errorf("%s %s; `hmz flowverse list` shows the flowverses, and `hmz flowverse add URL` adds one", id, absent)
	default:
		err = fmt.Errorf("%s %s; %s", id, absent, suggest.Hint(id, slices.Compact(known)))
	}
	return verse{}, "", err
}

// Install installs [@verse/][owner/]name[@version] and what it needs. It
// returns no change if that release is there already.
// It fetches the official index if the flow may be there, and no index at hand has it.
func Install(ctx context.Context, ref string, consent Consent) (changes []Change, err error) {
	var number string
	if at := strings.LastIndexByte(ref, '@'); at > 0 {
		ref, number = ref[:at], strings.TrimPrefix(ref[at+1:], "v")
	}
	err = changeStore(ctx, func(all []verse) error {
		all, err := withOfficial(ctx, all, ref, number)
		if err != nil {
			return err
		}
		v, id, err := verseHolding(all, ref, "is in no index", verse.offered)
		if err != nil {
			return err
		}
		index, installed, err := v.state()
		if err != nil {
			return err
		}
		target, err := index.Pick(id, number)
		if err != nil {
			return err
		}
		plan, err := index.Resolve(installed, target)
		if err != nil {
			return err
		}
		changes, err = v.install(ctx, plan, consent)
		return err
	})
	return changes, err
}

// Uninstall removes an installed flow that no other needs, and returns its full ref.
func Uninstall(ctx context.Context, ref string) (removed string, err error) {
	err = changeStore(ctx, func(all []verse) error {
		v, id, err := verseHolding(all, ref, "is not installed", verse.names)
		if err != nil {
			return err
		}
		installed, err := v.records()
		if err != nil {
			return err
		}
		var needers []string
		for _, other := range slices.Sorted(maps.Keys(installed)) {
			if _, needs := installed[other].Dependencies[id]; needs && other != id {
				needers = append(needers, other)
			}
		}
		if len(needers) > 0 {
			return fmt.Errorf("%s is needed by %s; uninstall that first", id, strings.Join(needers, ", "))
		}
		defer v.dropOwner(installed[id].Owner)
		removed = v.ref(id)
		return tree.Remove(filepath.Join(v.dir, id))
	})
	return removed, err
}

// Update brings one installed flow, or for "" each, to the newest release in its index that breaks no other flow. held says why
// newer releases were passed over. If ref names a flow and nothing could be updated, those reasons are in err instead.
func Update(ctx context.Context, ref string, consent Consent) (changes []Change, held []error, err error) {
	err = changeStore(ctx, func(all []verse) error {
		var only string
		if ref != "" {
			v, id, err := verseHolding(all, ref, "is not installed", verse.names)
			if err != nil {
				return err
			}
			all = []verse{v}
			only = id
		}
		var faults []error
		for _, v := range all {
			u := updater{verse: v, consent: consent, held: map[string]error{}, failed: map[string]error{}}
			faults = append(faults, u.run(ctx, only))
			changes = append(changes, u.changes...)
			held = append(held, inOrder(u.held)...)
			faults = append(faults, inOrder(u.failed)...)
		}
		if ref != "" && len(changes) == 0 {
			faults = append(faults, held...)
			held = nil
		}
		return errors.Join(faults...)
	})
	return changes, held, err
}

func inOrder(faults map[string]error) (list []error) {
	for _, id := range slices.Sorted(maps.Keys(faults)) {
		if faults[id] != nil {
			list = append(list, faults[id])
		}
	}
	return list
}

type updater struct {
	verse        verse
	consent      Consent
	changes      []Change
	held, failed map[string]error // by ID
}

// run updates the flow called only, or for "" all. It starts over after a change, since one update can allow another.
func (u *updater) run(ctx context.Context, only string) error {
	index, installed, err := u.verse.state()
	tried := map[string]bool{} // each release is tried once, or two updates could undo each other for ever
	for again := true; again && err == nil; {
		again = false
		for _, id := range slices.Sorted(maps.Keys(installed)) {
			if only != "" && id != only || u.failed[id] != nil {
				continue
			}
			u.held[id] = nil
			for _, newer := range index.Updates(installed[id]) {
				plan, refusal := index.Resolve(installed, newer)
				if refusal != nil {
					u.held[id] = cmp.Or(u.held[id], fmt.Errorf("%s is held back: %w", newer, refusal))
					continue
				}
				if tried[newer.String()] {
					break
				}
				var done []Change
				done, u.failed[id] = u.verse.install(ctx, plan, u.consent)
				u.changes = append(u.changes, done...)
				tried[newer.String()] = true
				again = true
				for _, r := range plan[:len(done)] {
					installed[r.ID()] = r
				}
				break
			}
		}
		err = context.Cause(ctx)
	}
	return err
}
