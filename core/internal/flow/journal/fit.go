package journal

import (
	"encoding/json"
	"errors"
	"slices"

	"hmz.local/core/internal/flow/effect"
)

// A Resume is a resume that is about to begin.
type Resume struct {
	// Play runs the flow, with the params as they are now.
	Play func(effect.Queue, effect.Recall) error
	// ChangedParams has the earlier value of each param that this resume changes.
	ChangedParams map[string]json.RawMessage
	// AcceptChanges drops the steps that no longer fit. The mended params then count from the start.
	AcceptChanges bool
	// Mask hides the secrets in a text.
	Mask func(string) string

	move *Move
}

// An Outlook is what a resumed run will do once it has replayed.
type Outlook struct {
	Live bool  // it has more to do
	Err  error // otherwise, how it ends
	// ChangedParams names the params whose new values take over only at the live point.
	ChangedParams []string
}

func (o Outlook) fails() bool { return !o.Live && o.Err != nil }

// Rehearse runs a flow against the history, touching nothing, and cuts the history
// down to the steps that a resumed run should replay. It returns a [*ChangedError]
// if the flow has changed, and a [*ParamError] if a param's new value can have no effect.
func (h *History) Rehearse(plan Resume) (Outlook, error) {
	plan.move = h.move
	stored := h.oldValues()
	r := plan.rehearse(h.steps, stored.recall, plan.AcceptChanges)
	if r.changed != nil && len(plan.ChangedParams) > 0 {
		r = plan.rehearse(h.steps, func(u effect.ParamRead) json.RawMessage {
			if value := stored.recall(u); value != nil {
				return value
			}
			return plan.ChangedParams[u.Param]
		}, false)
	}
	if r.changed != nil {
		return Outlook{}, r.changed
	}
	failed := r.fails()
	r = plan.takeOver(plan.retry(r))
	obstacle := plan.obstacle(r)
	if failed && (obstacle != nil || r.fails()) {
		if earlier := plan.goBack(r); earlier != nil {
			r = earlier
			obstacle = nil
		}
	}
	if obstacle != nil {
		return Outlook{}, obstacle
	}
	h.keepOnly(r.fitted)
	h.keepOldValues(r)
	r.ChangedParams = plan.mended(r)
	return r.Outlook, nil
}

// A stepError is how a flow ended, with the ID of the step whose failure led to that, or "".
type stepError interface {
	error
	FailedStep() string
}

// retry takes out the step whose failure ended the flow, unless an answer would go
// with it. A halt moves to the end instead, behind whatever other branches finished,
// and succeeds.
func (p Resume) retry(r *rehearsal) *rehearsal {
	fault, ok := errors.AsType[stepError](r.Err)
	if !ok || r.Live {
		return r
	}
	i := slices.IndexFunc(r.fitted, func(step record) bool { return step.ID == fault.FailedStep() })
	if i < 0 {
		return r
	}
	steps := slices.Concat(r.fitted[:i], r.fitted[i+1:])
	if step := r.fitted[i]; step.isHalt() {
		step.Error = nil
		steps = append(steps, step)
	}
	next := p.rehearse(steps, r.recall, true)
	if answers(next.fitted) < answers(r.fitted) {
		return r
	}
	return next
}

// answers counts the steps that cost money or a person's time.
func answers(steps []record) (count int) {
	for _, r := range steps {
		if r.Error == nil && (r.Op == new(effect.Turn).Op() || r.Op == new(effect.Ask).Op()) {
			count++
		}
	}
	return count
}
