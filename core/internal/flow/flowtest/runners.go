package flowtest

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/runner"
)

// A runner that runs freely lives in real time. The virtual clock moves on only when it has been quiet for so long.
const (
	quietWhileWaiting  = 50 * time.Millisecond // it has a request open, and probably waits for that
	quietWhileThinking = 5 * time.Second
)

// startRunner starts every runner sealed, since a test changes nothing outside the simulator.
func (s *suite) startRunner(ctx context.Context, r *runner.Runner, path string, _ runner.Reach) (runner.Process, error) {
	return runner.Sealed(ctx, r, s.workspace, path, "run")
}

// first returns the step that ends next. That may be one which waits for a runner, and so for real time to pass.
func (s *simulator) first() *pending {
	isTurn := func(p *pending) bool {
		_, is := p.step.Effect.(*effect.Turn)
		return is
	}
	dueOf := func(p *pending) time.Duration {
		if _, watches := p.step.Effect.(*effect.Deadline); watches && !p.interrupted && (p.due > s.now || slices.ContainsFunc(s.pending, isTurn)) {
			return never // a deadline does not move the clock, and lets a turn finish
		}
		return p.due
	}
	first := slices.MinFunc(s.pending, func(a, b *pending) int { return cmp.Compare(dueOf(a), dueOf(b)) })
	if woken := s.awaitRunners(dueOf(first)); woken != nil {
		woken.due = s.now
		return woken
	}
	return first
}

// awaitRunners returns a step that a runner ends before the clock may move on to due, or nil.
func (s *simulator) awaitRunners(due time.Duration) *pending {
	var waiting []*pending
	var cases []reflect.SelectCase
	receive := func(channel any) {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channel)})
	}
	quiet := quietWhileWaiting
	for _, p := range s.pending {
		switch e := p.step.Effect.(type) {
		case *effect.Outcome:
			waiting = append(waiting, p)
			receive(e.Ready)
		case *effect.Wait:
			if p.interrupted {
				continue
			}
			waiting = append(waiting, p)
			receive(e.Ready)
			if e.Thinking != nil && e.Thinking() {
				quiet = quietWhileThinking
			}
		}
	}
	switch {
	case len(waiting) == 0:
		return nil
	case due <= s.now:
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectDefault})
	case due != never:
		receive(time.After(quiet))
	}
	if chosen, _, _ := reflect.Select(cases); chosen < len(waiting) {
		return waiting[chosen]
	}
	return nil
}

// states holds what each call of a flow has saved, by its owner. It lasts across resumes.
type states map[string]map[string]json.RawMessage

// load returns a call's state. A call loads it once, so one that is known already has been resumed.
func (all states) load(owner string) effect.State {
	_, resumed := all[owner]
	return effect.State{Resumed: resumed, Values: maps.Clone(all.of(owner))}
}

func (all states) set(e *effect.SetState) {
	if e.Value == nil {
		delete(all.of(e.Owner), e.Key)
	} else {
		all.of(e.Owner)[e.Key] = e.Value
	}
}

func (all states) of(owner string) map[string]json.RawMessage {
	if all[owner] == nil {
		all[owner] = map[string]json.RawMessage{}
	}
	return all[owner]
}
