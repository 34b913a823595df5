package journal

import (
	"slices"

	"hmz.local/core/internal/flow/effect"
)

// leavesMark reports whether a step that will never be replayed is worth a record. One that only waits or looks is not.
func leavesMark(e effect.Effect) bool {
	switch e.(type) {
	case *effect.Wait, *effect.Deadline, *effect.Sleep, *effect.Now, *effect.UsageQuery, *effect.Quota, *effect.Listen,
		*effect.LiveUsage, *effect.Away, *effect.LoadState, *effect.FindSession:
		return false
	}
	return true
}

// setAsideUnreplayed takes the steps of flows that restart out of the history. What they kept stays.
func (h *History) setAsideUnreplayed() {
	if h.steps.once == 0 {
		return
	}
	h.steps = h.steps.where(func(r record) bool {
		if r.Mode == effect.Once && r.makesOrRemoves() {
			h.spent = append(h.spent, r)
		}
		return r.Mode != effect.Once
	})
}

// sparesAmong returns as spares those records of the lists that are still good, and are not among the steps to replay.
func sparesAmong(replayed list, lists ...list) list {
	spares := list{reader: replayed.reader}
	if !slices.ContainsFunc(lists, func(l list) bool { return l.keyed > 0 }) {
		return spares
	}
	taken := map[string]bool{}
	for r := range replayed.all() {
		taken[r.ID] = true
	}
	var good []record
	for _, r := range slices.Backward(withoutResults(lists...)) { // of two with one ID, the later one counts
		if r.canSpare() && !taken[r.ID] {
			taken[r.ID] = true
			good = append(good, r)
		}
	}
	for _, r := range slices.Backward(good) {
		r.at.edit.spare = r.at.kind != kindSpare
		spares.add(r)
	}
	return spares
}

// canSpare reports whether a step's result can be used out of its order. A call must really begin and end,
// and a reading of the clock or of the usage would be stale.
func (r record) canSpare() bool {
	bound := []effect.Effect{
		new(effect.Halt), new(effect.Enter), new(effect.Leave), new(effect.Listen), new(effect.Close),
		new(effect.Now), new(effect.UsageQuery), new(effect.Quota), new(effect.LiveUsage), new(effect.Away),
	}
	return r.Mode == effect.Keyed && r.Error == nil && !slices.ContainsFunc(bound, r.is)
}

// retryKeyed drops the keyed turns that failed, and every failed keyed step if the flow fails, so that the resume does them again.
// It drops none if the flow ends well, or if an answer that cannot be a spare would be lost.
func (p Resume) retryKeyed(r *rehearsal) *rehearsal {
	isRetried := func(step record) bool {
		return step.Mode == effect.Keyed && step.Error != nil && !step.Cut && (r.fails() || step.is(new(effect.Turn)))
	}
	if !r.Live && r.Err == nil || r.fitted.keyed == 0 {
		return r
	}
	others := r.fitted.where(func(step record) bool { return !isRetried(step) })
	if others.len == r.fitted.len {
		return r
	}
	next := p.rehearse(others, r.recall, true)
	if next.fitted.answers < r.fitted.answers {
		return r
	}
	return next
}

// Restart takes the place of [History.Rehearse] for a flow that starts again from the top. No step is replayed, and all that was kept stays.
func (h *History) Restart() {
	h.setAsideUnreplayed()
	h.steps = list{reader: h.reader}
	h.spares = list{reader: h.reader}
}

// Reused counts the steps that a resume does not do again. Call it after [History.Rehearse].
func (h *History) Reused() int { return h.steps.len + h.spares.len }
