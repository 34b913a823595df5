package flowverse

import (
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

// narrow reads [@verse/][owner/]name, and returns the flowverses that it may be in.
func narrow(all []verse, ref string) (_ []verse, id string, err error) {
	if id = ref; strings.HasPrefix(ref, "@") {
		var name string
		name, id, _ = strings.Cut(ref[1:], "/")
		v, err := named(all, name)
		if err != nil {
			return nil, "", err
		}
		all = []verse{v}
	}
	if strings.Contains(id, ":") { // not repeated, as it may hold a password
		return nil, "", errors.New("write the flow as [@FLOWVERSE/][OWNER/]NAME; a repository needs no installing: hmz exec -f git+URL")
	}
	if !release.IsID(id) {
		return nil, "", fmt.Errorf("%.80q names no flow of an index; write [@FLOWVERSE/][OWNER/]NAME", id)
	}
	return all, id, nil
}

// holder returns the one flowverse among whose flows, as ids lists them, ref is.
func holder(all []verse, ref, absent string, ids func(verse) ([]string, error)) (verse, string, error) {
	all, id, err := narrow(all, ref)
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
		if known = append(known, held...); slices.Contains(held, id) {
			found, refs = v, append(refs, v.ref(id))
		}
	}
	_, shipped := officialVerse().lookup(id)
	switch slices.Sort(known); {
	case len(refs) == 1:
		return found, id, nil
	case len(refs) > 1:
		err = fmt.Errorf("%s is in several flowverses; write one of: %s", id, strings.Join(refs, ", "))
	case shipped:
		err = fmt.Errorf("%s is part of hmz; `hmz flow fork %[1]s` makes a copy to change", id)
	case len(known) == 0:
		err = fmt.Errorf("%s %s; `hmz flowverse list` shows the flowverses, and `hmz flowverse add URL` adds one", id, absent)
	default:
		err = fmt.Errorf("%s %s; %s", id, absent, suggest.Hint(id, slices.Compact(known)))
	}
	return verse{}, "", err
}

func (v verse) offered() ([]string, error) {
	index, err := v.index()
	ids := slices.Collect(maps.Keys(index.Releases))
	for _, s := range index.Skipped {
		ids = append(ids, s.ID)
	}
	return ids, err
}

// state returns what v offers, and what is installed from it.
func (v verse) state() (release.Index, map[string]release.Release, error) {
	index, errIndex := v.index()
	installed, errRecords := v.records()
	return index, installed, errors.Join(errIndex, errRecords)
}

// Install installs [@verse/][owner/]name[@version] and what it needs. It
// returns no change if that release is there already.
func Install(ctx context.Context, ref string, consent Consent) (changes []Change, err error) {
	var number string
	if at := strings.LastIndexByte(ref, '@'); at > 0 {
		ref, number = ref[:at], strings.TrimPrefix(ref[at+1:], "v")
	}
	err = changeStore(ctx, func(all []verse) error {
		v, id, err := holder(all, ref, "is in no index", verse.offered)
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
		if err == nil {
			changes, err = v.install(ctx, plan, consent)
		}
		return err
	})
	return changes, err
}

// Uninstall removes an installed flow that no other needs, and returns its full ref.
func Uninstall(ctx context.Context, ref string) (removed string, err error) {
	err = changeStore(ctx, func(all []verse) error {
		v, id, err := holder(all, ref, "is not installed", verse.names)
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
