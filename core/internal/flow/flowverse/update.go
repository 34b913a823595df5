package flowverse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Update brings one installed flow, or for "" each, to the newest release in
// its index that breaks no other. held says why any newer one was passed over;
// for a flow that was named and could not move at all, that is the error.
func Update(ctx context.Context, ref string, consent Consent) (changes []Change, held []error, err error) {
	err = changeStore(ctx, func(all []verse) error {
		var only string
		if ref != "" {
			v, id, err := holder(all, ref, "is not installed", verse.names)
			if err != nil {
				return err
			}
			all, only = []verse{v}, id
		}
		var faults []error
		for _, v := range all {
			u := updater{verse: v, consent: consent, held: map[string]error{}, failed: map[string]error{}}
			faults = append(faults, u.run(ctx, only))
			changes = append(changes, u.changes...)
			held, faults = append(held, inOrder(u.held)...), append(faults, inOrder(u.failed)...)
		}
		if ref != "" && len(changes) == 0 {
			faults, held = append(faults, held...), nil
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

// run goes round again after any change, since one flow's update can make room for another's.
func (u *updater) run(ctx context.Context, only string) error {
	index, installed, err := u.verse.state()
	tried := map[string]bool{} // or two flows could undo each other for ever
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
				u.changes, tried[newer.String()], again = append(u.changes, done...), true, true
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
