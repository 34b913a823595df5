package journal

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"hmz.local/core/internal/flow/effect"
)

// A resume may give a param another value. The steps so far were asked for with the
// old one, so the journal keeps that value for each use of the param that led to them.
// Every other use gets the new value.

const oldValuesKey = "params"

// oldValues holds the JSON of the old value for each such use.
type oldValues map[useKey]string

type useKey struct{ param, at string }

func keyOf(u effect.ParamRead) useKey { return useKey{u.Param, u.At} }

// An oldValue is the stored form of one old value of a param, with the uses that get it.
type oldValue struct {
	Param string          `json:"param"`
	Value json.RawMessage `json:"value"`
	At    []string        `json:"at"`
}

func (v oldValues) recall(u effect.ParamRead) json.RawMessage {
	if value, ok := v[keyOf(u)]; ok {
		return json.RawMessage(value)
	}
	return nil
}

func (h *History) oldValues() oldValues {
	var stored []oldValue
	h.Kept(oldValuesKey, &stored)
	values := oldValues{}
	for _, old := range stored {
		for _, at := range old.At {
			values[useKey{old.Param, at}] = string(old.Value)
		}
	}
	return values
}

// keepOldValues stores the old values that a rehearsal has used, in place of those stored before.
func (h *History) keepOldValues(r *rehearsal) {
	h.keeps = slices.DeleteFunc(h.keeps, func(r record) bool { return r.Key == oldValuesKey })
	var stored []oldValue
	seen := map[useKey]bool{}
	for _, u := range r.uses {
		if u.old == "" || seen[keyOf(u.ParamRead)] {
			continue
		}
		seen[keyOf(u.ParamRead)] = true
		i := slices.IndexFunc(stored, func(old oldValue) bool { return old.Param == u.Param && string(old.Value) == u.old })
		if i < 0 {
			i = len(stored)
			stored = append(stored, oldValue{Param: u.Param, Value: json.RawMessage(u.old)})
		}
		stored[i].At = append(stored[i].At, u.At)
	}
	if len(stored) > 0 {
		encoded, _ := json.Marshal(stored) // each value is JSON already
		h.keeps = append(h.keeps, record{Kind: kindKeep, Key: oldValuesKey, Value: encoded})
	}
}

// Recall tells the resumed flow which readings of params get an old value. Call it after [History.Rehearse].
func (h *History) Recall() effect.Recall { return h.oldValues().recall }

// A use is a reading of a param in a rehearsal.
type use struct {
	effect.ParamRead
	after int    // how many steps had been replayed
	old   string // the JSON that it got, or "" for the present value
}

// oldValuesWhere returns the old values of the uses that keep accepts.
func (r *rehearsal) oldValuesWhere(keep func(use) bool) oldValues {
	values := oldValues{}
	for _, u := range r.uses {
		if u.old != "" && keep(u) {
			values[keyOf(u.ParamRead)] = u.old
		}
	}
	return values
}

// A ParamError says why a param cannot take its new value.
type ParamError struct{ Param, Reason string }

func (e *ParamError) Error() string {
	return fmt.Sprintf("param %s cannot change in this run: %s", e.Param, e.Reason)
}

// takeOver gives the params' present values to as many uses as it can while all of r's steps still fit. It tries the uses after
// the last replayed step, then those that lead to a live step, then all uses of each changed param.
func (p Resume) takeOver(r *rehearsal) *rehearsal {
	if len(r.oldValuesWhere(func(use) bool { return true })) == 0 {
		return r
	}
	without := func(drop func(use) bool) {
		values := r.oldValuesWhere(func(u use) bool { return !drop(u) })
		if next := p.rehearse(r.fitted, values.recall, false); next.changed == nil {
			r = next
		}
	}
	without(func(u use) bool { return u.after == len(r.fitted) })
	without(func(u use) bool { return u.after == len(r.fitted) || r.leadsToLiveStep(u) })
	for _, name := range slices.Sorted(maps.Keys(p.ChangedParams)) {
		without(func(u use) bool { return u.Param == name })
	}
	return r
}

// leadsToLiveStep reports whether the step that a branch asked for right after u is one that the journal has no result of.
func (r *rehearsal) leadsToLiveStep(u use) bool {
	after, live := r.liveSteps[u.Next]
	return live && after == u.after
}

// obstacle returns the reason why a changed param would have no effect after the replay, or nil.
func (p Resume) obstacle(r *rehearsal) *ParamError {
	seen := map[string]bool{}
	for _, u := range slices.Backward(r.uses) {
		isLatest := !seen[u.Param]
		seen[u.Param] = true
		switch {
		case u.old == "" || p.ChangedParams[u.Param] == nil:
		case u.Fixed:
			return &ParamError{u.Param, "the work so far depends on it, and the flow declares it fixed"}
		case isLatest && !r.Live:
			return &ParamError{u.Param, fmt.Sprintf("the flow read it at %s, and ends before it reads it again", u.Where)}
		case isLatest && u.IsLast():
			return &ParamError{u.Param, fmt.Sprintf("the flow read it at %s, and does not read it again", u.Where)}
		}
	}
	return nil
}

// goBack gives the new values to earlier and earlier uses, and forgets the steps that no longer fit, until the new values make a
// difference and the flow does not just fail again. It returns nil if an answer would be forgotten.
func (p Resume) goBack(r *rehearsal) *rehearsal {
	for _, from := range slices.Backward(r.uses) {
		if from.old == "" || p.ChangedParams[from.Param] == nil {
			continue
		}
		values := r.oldValuesWhere(func(u use) bool { return u.after < from.after || p.ChangedParams[u.Param] == nil })
		next := p.takeOver(p.rehearse(r.fitted, values.recall, true))
		if answers(next.fitted) < answers(r.fitted) {
			return nil
		}
		if !next.fails() && p.obstacle(next) == nil {
			return next
		}
	}
	return nil
}

// changedAfter names the params that have an old value during the replay, and a new one after it.
func (p Resume) changedAfter(r *rehearsal) (names []string) {
	for _, u := range r.uses {
		if u.old != "" && p.ChangedParams[u.Param] != nil && !slices.Contains(names, u.Param) {
			names = append(names, u.Param)
		}
	}
	slices.Sort(names)
	return names
}
