package flowtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// maxSteps ends a flow that its scripts would let run for ever.
const maxSteps = 100_000

// A pending step waits for the virtual clock.
type pending struct {
	step   effect.Step
	due    time.Duration
	finish func() error // does the step's work, when it is due
}

func (p *pending) fail(at time.Duration, err error) {
	p.due, p.finish = at, func() error { return err }
}

// limit fails p if it would take longer than timeout, where 0 is none, and reports whether it did.
func (p *pending) limit(now, timeout time.Duration) bool {
	if timeout == 0 || p.due <= now+timeout {
		return false
	}
	p.fail(now+timeout, failure.New(failure.Timeout, "no answer within %s", timeout))
	return true
}

// Start implements [effect.Queue].
func (s *stage) Start(step effect.Step) {
	p := &pending{step: step, due: s.now, finish: func() error { return nil }}
	err := s.count(step)
	if err == nil {
		err = s.plan(p)
	}
	if err != nil {
		p.fail(s.now, err)
	}
	s.pending = append(s.pending, p)
}

// Interrupt implements [effect.Queue].
func (s *stage) Interrupt(id string, cause error) {
	for _, p := range s.pending {
		if p.step.ID == id {
			p.fail(s.now, cause)
		}
	}
}

// Next implements [effect.Queue]. Of the steps that are due first, it takes the
// one that started first.
func (s *stage) Next() (string, error) {
	p := slices.MinFunc(s.pending, func(a, b *pending) int { return cmp.Compare(a.due, b.due) })
	s.pending = slices.DeleteFunc(s.pending, func(other *pending) bool { return other == p })
	s.now = p.due
	return p.step.ID, p.finish()
}

// Tell implements [effect.Queue].
func (s *stage) Tell(step effect.Step) error {
	if printed, ok := step.Effect.(*effect.Print); ok {
		s.printed = append(s.printed, printed.Text)
	}
	return s.count(step)
}

func (s *stage) count(step effect.Step) error {
	if s.steps++; s.steps > maxSteps {
		return s.abort(step, fmt.Errorf("the flow is still going after %d effects; give run() a budget=, or a script that lets it end", maxSteps))
	}
	return nil
}

// abort ends the run for a fault of the test's, which fails= cannot excuse.
func (s *stage) abort(step effect.Step, err error) error {
	// The error of a script's function has its own stack, which wrapping would hide.
	if _, located := errors.AsType[*starlark.EvalError](err); !located && step.Where != "" {
		err = fmt.Errorf("%w\nfor the %s at %s", err, step.Effect.Op(), step.Where)
	}
	s.fault = cmp.Or(s.fault, err)
	return effect.Fatal(s.fault)
}
