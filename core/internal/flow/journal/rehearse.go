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

// A ChangedError says where a flow first asks for something other than it did.
type ChangedError struct {
	Where   string // in the flow's source
	problem string
}

func (e *ChangedError) Error() string { return e.Where + ": " + e.problem }

var errRehearsed = effect.Fatal(errors.New("the rehearsal is over"))

// A rehearsal is a queue with no world behind it.
type rehearsal struct {
	board
	Outlook
	steps   []record
	next    int
	lenient bool // it passes over steps that do not fit
	mask    func(string) string
	move    *Move
	recall  effect.Recall

	fitted  []record
	changed *ChangedError
	rest    []*pending // being failed, to unwind the flow
	uses    []use
	// liveSteps has, for each step that is not replayed, how many had been when it was asked for.
	liveSteps map[string]int
}

func (p Resume) rehearse(steps []record, recall effect.Recall, lenient bool) *rehearsal {
	r := &rehearsal{
		board: board{pending: map[string]*pending{}}, liveSteps: map[string]int{},
		steps: steps, lenient: lenient, mask: p.Mask, move: p.move, recall: recall,
	}
	r.Err = p.Play(r, func(u effect.ParamRead) json.RawMessage {
		value := recall(u)
		r.uses = append(r.uses, use{ParamRead: u, after: len(r.fitted), old: string(value)})
		return value
	})
	r.take() // steps that are left over are a change too
	return r
}

func (r *rehearsal) Start(step effect.Step) {
	r.board.Start(step)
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
			// What interrupted it is not replayed, so it runs again.
		case p != nil && p.digest == step.Digest:
			return step, p
		case p != nil && r.move != nil && r.move.digest(p.Effect) == step.Digest:
			step.Digest = p.digest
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
