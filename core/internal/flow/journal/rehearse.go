package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/flow/effect"
)

// A Resume describes a resume that is about to begin.
type Resume struct {
	// Play runs the flow, with the params as they are now.
	Play func(effect.Queue, effect.Recall) error
	// ChangedParams has the earlier value of each param that this resume changes.
	ChangedParams map[string]json.RawMessage
	// AcceptChanges drops the steps that no longer fit. The changed params then count from the start.
	AcceptChanges bool
	// Mask hides the secrets in a text.
	Mask func(string) string

	move *Move
}

// An Outlook is what a resumed run will do once it has replayed.
type Outlook struct {
	Live bool  // the flow has more to do
	Err  error // how the flow ends, if it has no more to do
	// ChangedParams names the params that keep their old values during the replay, and get the new ones after it.
	ChangedParams []string
}

func (o Outlook) fails() bool { return !o.Live && o.Err != nil }

// Rehearse runs the flow against the history without performing any effect, and cuts the history down to the steps that the
// resumed run should replay. It returns a [*ChangedError] if the flow has changed, and a [*ParamError] if a param's new value
// could have no effect.
func (h *History) Rehearse(resume Resume) (Outlook, error) {
	resume.move = h.move
	stored := h.oldValues()
	r := resume.rehearse(h.steps, stored.recall, resume.AcceptChanges)
	if r.changed != nil && len(resume.ChangedParams) > 0 {
		r = resume.rehearse(h.steps, func(u effect.ParamRead) json.RawMessage {
			if value := stored.recall(u); value != nil {
				return value
			}
			return resume.ChangedParams[u.Param]
		}, false)
	}
	if r.changed != nil {
		return Outlook{}, r.changed
	}
	failed := r.fails()
	r = resume.takeOver(resume.retry(r))
	obstacle := resume.obstacle(r)
	if failed && (obstacle != nil || r.fails()) {
		if earlier := resume.goBack(r); earlier != nil {
			r = earlier
			obstacle = nil
		}
	}
	if obstacle != nil {
		return Outlook{}, obstacle
	}
	h.keepOnly(r.fitted)
	h.keepOldValues(r)
	r.ChangedParams = resume.changedAfter(r)
	return r.Outlook, nil
}

// A stepError is how a flow ended, with the ID of the step whose failure led to that, or "".
type stepError interface {
	error
	FailedStep() string
}

// retry drops the step whose failure ended the flow, so that the resume does it again, unless an answer would be lost with it. A
// halt is not dropped: it moves behind the steps that other branches finished, and succeeds.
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
	if step := r.fitted[i]; step.is(new(effect.Halt)) {
		step.Error = nil
		steps = append(steps, step)
	}
	next := p.rehearse(steps, r.recall, true)
	if answers(next.fitted) < answers(r.fitted) {
		return r
	}
	return next
}

// answers counts the successful turns and questions, which are the steps that cost money or a person's time.
func answers(steps []record) (count int) {
	for _, r := range steps {
		if r.Error == nil && (r.is(new(effect.Turn)) || r.is(new(effect.Ask))) {
			count++
		}
	}
	return count
}

// A ChangedError says where a flow first asks for something other than it did.
type ChangedError struct {
	Where   string // in the flow's source
	problem string
}

func (e *ChangedError) Error() string { return e.Where + ": " + e.problem }

var errRehearsed = effect.Fatal(errors.New("the rehearsal is over"))

// A rehearsal is a queue that only replays. When its records run out, it fails the steps that still wait.
type rehearsal struct {
	waitingSteps
	Outlook
	steps   []record
	next    int
	lenient bool // records that do not fit are skipped instead of reported
	mask    func(string) string
	move    *Move
	recall  effect.Recall

	fitted  []record
	changed *ChangedError
	rest    []*pending // steps without a record, which are being failed so that the flow ends
	uses    []use
	// liveSteps maps each step that has no record to the number of steps replayed before the flow asked for it.
	liveSteps map[string]int
}

func (p Resume) rehearse(steps []record, recall effect.Recall, lenient bool) *rehearsal {
	r := &rehearsal{
		waitingSteps: waitingSteps{pending: map[string]*pending{}}, liveSteps: map[string]int{},
		steps: steps, lenient: lenient, mask: p.Mask, move: p.move, recall: recall,
	}
	r.Err = p.Play(r, func(u effect.ParamRead) json.RawMessage {
		value := recall(u)
		r.uses = append(r.uses, use{ParamRead: u, after: len(r.fitted), old: string(value)})
		return value
	})
	r.take() // records that the flow never asked for mean that it has changed
	return r
}

func (r *rehearsal) Start(step effect.Step) {
	r.waitingSteps.Start(step)
	r.liveSteps[step.ID] = len(r.fitted)
}

func (*rehearsal) Tell(effect.Step) error { return nil }

func (r *rehearsal) Next() (string, error) {
	if step, p := r.take(); p != nil {
		delete(r.pending, p.ID)
		delete(r.liveSteps, p.ID)
		r.fitted = append(r.fitted, step)
		return p.ID, step.deliver(p.Effect)
	}
	if len(r.rest) == 0 {
		r.rest = r.inOrder()
		r.Live = r.Live || slices.ContainsFunc(r.rest, func(p *pending) bool { return p.interrupted == nil })
	}
	p := r.rest[0]
	r.rest = r.rest[1:]
	delete(r.pending, p.ID)
	return p.ID, cmp.Or(p.interrupted, errRehearsed)
}

// take returns the next record that the flow waits for, if there is one.
func (r *rehearsal) take() (record, *pending) {
	for r.next < len(r.steps) && r.changed == nil {
		step := r.steps[r.next]
		r.next++
		switch p := r.pending[step.ID]; {
		case step.Cut && (p == nil || p.interrupted == nil):
			// The step was interrupted by something that is not being replayed, so it must run again.
		case p != nil && p.digest == step.Digest:
			return step, p
		case p != nil && r.move != nil && r.move.digest(p.Effect) == step.Digest:
			step.Digest = p.digest
			return step, p
		case step.is(new(effect.Halt)) && step.Error != nil:
			// The flow has been edited, and no longer halts here.
		case !r.lenient:
			r.changed = r.describe(step, p)
		}
	}
	return record{}, nil
}

func (r *rehearsal) describe(recorded record, asked *pending) *ChangedError {
	was := fmt.Sprintf("effect %d was %s", r.next, describe(recorded.Op, recorded.About))
	if asked == nil && len(r.pending) > 0 {
		asked = r.inOrder()[0]
	}
	switch {
	case asked == nil && r.Err != nil:
		return &ChangedError{recorded.Where, fmt.Sprintf("%s, but the flow now fails before that: %v", was, r.Err)}
	case asked == nil:
		return &ChangedError{recorded.Where, was + ", but the flow now returns before that"}
	}
	now := describe(asked.Effect.Op(), about(asked.Effect, r.mask))
	if strings.HasSuffix(was, now) {
		now = "a different " + asked.Effect.Op()
	}
	return &ChangedError{asked.Where, fmt.Sprintf("%s, but the flow now asks for %s", was, now)}
}

func describe(op, about string) string {
	if about == "" {
		return op
	}
	return fmt.Sprintf("%s %q", op, about)
}
