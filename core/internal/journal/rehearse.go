package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/effect"
	"hmz.local/core/internal/flow"
)

// A ChangedError says where a flow first asks for something other than it did.
type ChangedError struct{ message string }

func (e *ChangedError) Error() string { return e.message }

// An Outlook is what a resumed run will do once it has replayed.
type Outlook struct {
	Live bool  // it has more to do
	Err  error // otherwise, how it ends
}

// Fit runs a flow against the history, touching nothing, and cuts the history
// down to the steps that a resumed run should replay. If a step's failure ended
// the flow, that step goes, unless an answer would go with it; a halt comes back
// as the last step, and succeeds. If the flow has
// changed, Fit returns a [*ChangedError] or, with acceptChanges, drops the steps
// that no longer fit.
func (h *History) Fit(play func(effect.Queue) error, acceptChanges bool, mask func(string) string) (Outlook, error) {
	first := rehearse(play, h.steps, acceptChanges, mask)
	if first.changed != nil {
		return Outlook{}, first.changed
	}
	if fault, ok := errors.AsType[*flow.Error](first.Err); ok && !first.Live && fault.Origin != "" {
		second := rehearse(play, retrying(first.fitted, fault.Origin), true, mask)
		if answers(second.fitted) == answers(first.fitted) {
			first = second
		}
	}
	h.keepOnly(first.fitted)
	return first.Outlook, nil
}

// retrying returns steps without the one whose failure ended the run. A halt
// moves to the end instead, behind whatever other branches finished, and succeeds.
func retrying(steps []record, id string) []record {
	i := slices.IndexFunc(steps, func(r record) bool { return r.ID == id })
	if i < 0 {
		return steps
	}
	failed := steps[i]
	rest := slices.Concat(steps[:i], steps[i+1:])
	if !failed.isHalt() {
		return rest
	}
	failed.Error = nil
	return append(rest, failed)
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

var errRehearsed = effect.Fatal(errors.New("the rehearsal is over"))

// A rehearsal is a queue with no world behind it.
type rehearsal struct {
	board
	Outlook
	steps   []record
	next    int
	lenient bool // it passes over steps that do not fit
	mask    func(string) string

	fitted  []record
	changed *ChangedError
	rest    []*pending // being failed, to unwind the flow
}

func rehearse(play func(effect.Queue) error, steps []record, lenient bool, mask func(string) string) *rehearsal {
	r := &rehearsal{board: board{pending: map[string]*pending{}}, steps: steps, lenient: lenient, mask: mask}
	r.Err = play(r)
	r.take() // steps that are left over are a change too
	return r
}

func (*rehearsal) Tell(effect.Step) error { return nil }

func (r *rehearsal) Next() (string, error) {
	if step, p := r.take(); p != nil {
		delete(r.pending, p.ID)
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
			// What interrupted it is not replayed, so it runs again.
		case p != nil && p.digest == step.Digest:
			return step, p
		case step.isHalt() && step.Error != nil:
			// The flow has been mended, and no longer halts here.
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
		return &ChangedError{fmt.Sprintf("%s: %s, but the flow now fails before that: %v", recorded.Where, was, r.Err)}
	case asked == nil:
		return &ChangedError{fmt.Sprintf("%s: %s, but the flow now returns before that", recorded.Where, was)}
	}
	now := describe(asked.Effect.Op(), about(asked.Effect, r.mask))
	if strings.HasSuffix(was, now) {
		now = "a different " + asked.Effect.Op()
	}
	return &ChangedError{fmt.Sprintf("%s: %s, but the flow now asks for %s", asked.Where, was, now)}
}

func describe(op, about string) string {
	if about == "" {
		return op
	}
	return fmt.Sprintf("%s %q", op, about)
}
