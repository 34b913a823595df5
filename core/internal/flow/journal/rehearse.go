package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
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
}

// An Outlook is what a resumed run will do once it has replayed.
type Outlook struct {
	Live bool  // the flow has more to do
	Err  error // how the flow ends, if it has no more to do
	// ChangedParams names the params that keep their old values during the replay, and get the new ones after it.
	ChangedParams []string
}

func (o Outlook) fails() bool { return !o.Live && o.Err != nil }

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
	var failed record
	steps := r.fitted.where(func(step record) bool {
		if step.ID == fault.FailedStep() {
			failed = step
		}
		return step.ID != fault.FailedStep()
	})
	if steps.len == r.fitted.len {
		return r
	}
	if failed.is(new(effect.Halt)) {
		failed.at.edit.passed = true
		steps.add(failed.edited())
	}
	next := p.rehearse(steps, r.recall, true)
	if next.fitted.answers < r.fitted.answers {
		return r
	}
	return next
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
	next    func() (record, bool)
	taken   int  // how many records next has given
	lenient bool // records that do not fit are skipped instead of reported
	mask    func(string) string
	move    *Move
	recall  effect.Recall

	fitted  list
	changed *ChangedError
	rest    []*pending // steps without a record, which are being failed so that the flow ends
	uses    []use      // of each param, from the first that got an old value
	// liveSteps maps each step that has no record to the number of steps replayed before the flow asked for it.
	liveSteps map[string]int
}

func (p Resume) rehearse(steps list, recall effect.Recall, lenient bool) *rehearsal {
	next, stop := iter.Pull(steps.all())
	defer stop()
	r := &rehearsal{
		waitingSteps: waitingSteps{pending: map[string]*pending{}}, liveSteps: map[string]int{},
		next: next, fitted: list{reader: steps.reader}, lenient: lenient, mask: p.Mask, move: steps.reader.move, recall: recall,
	}
	recalled := map[string]bool{}
	r.Err = p.Play(r, func(u effect.ParamRead) json.RawMessage {
		value := recall(u)
		recalled[u.Param] = recalled[u.Param] || len(value) > 0
		if recalled[u.Param] {
			r.uses = append(r.uses, use{ParamRead: u, after: r.fitted.len, old: string(value)})
		}
		return value
	})
	r.take() // records that the flow never asked for mean that it has changed
	return r
}

func (r *rehearsal) Start(step effect.Step) {
	r.waitingSteps.Start(step)
	r.liveSteps[step.ID] = r.fitted.len
}

func (*rehearsal) Tell(effect.Step) error { return nil }

func (r *rehearsal) Next() (string, error) {
	if step, p := r.take(); p != nil {
		delete(r.pending, p.ID)
		delete(r.liveSteps, p.ID)
		r.fitted.add(step)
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
	for r.changed == nil {
		step, ok := r.next()
		if !ok {
			break
		}
		r.taken++
		switch p := r.pending[step.ID]; {
		case step.Cut && (p == nil || p.interrupted == nil):
			// The step was interrupted by something that is not being replayed, so it must run again.
		case p != nil && p.digest == step.Digest:
			return step, p
		case p != nil && r.move != nil && r.move.digest(p.Effect) == step.Digest:
			step.at.edit.digest = p.digest
			return step.edited(), p
		case step.is(new(effect.Halt)) && step.Error != nil:
			// The flow has been edited, and no longer halts here.
		case !r.lenient:
			r.changed = r.describe(step, p)
		}
	}
	return record{}, nil
}

func (r *rehearsal) describe(recorded record, asked *pending) *ChangedError {
	was := fmt.Sprintf("step %d was %s", r.taken, describe(recorded.Op, recorded.About))
	waiting := slices.DeleteFunc(r.inOrder(), func(p *pending) bool { return p.Mode == effect.Once })
	if asked == nil && len(waiting) > 0 {
		asked = waiting[0]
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
	without(func(u use) bool { return u.after == r.fitted.len })
	without(func(u use) bool { return u.after == r.fitted.len || r.leadsToLiveStep(u) })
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
		if next.fitted.answers < r.fitted.answers {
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

// A Move says that the workspace was at From, and is now at To.
type Move struct {
	From, To string

	either *regexp.Regexp // matches one of the two paths in JSON
}

// NewMove takes two absolute paths.
func NewMove(from, to string) *Move {
	either := regexp.MustCompile(`(` + regexp.QuoteMeta(inJSON(from)) + `|` + regexp.QuoteMeta(inJSON(to)) + `)([^\w-]|$)`)
	either.Longest()
	return &Move{From: from, To: to, either: either}
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// Path returns where a path is now. One outside the workspace is where it was.
func (m *Move) Path(path string) string {
	if rest, inside := strings.CutPrefix(path, m.From); inside && (rest == "" || rest[0] == '/') {
		return m.To + rest
	}
	return path
}

// digest returns the digest that e would have had before the move.
func (m *Move) digest(e effect.Effect) string {
	request := m.either.ReplaceAllStringFunc(string(requestOf(e)), func(match string) string {
		return inJSON(m.From) + m.either.FindStringSubmatch(match)[2]
	})
	return digestOf([]byte(request), e.Op())
}
