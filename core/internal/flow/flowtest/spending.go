package flowtest

import (
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
)

// A spending is a budget on the virtual clock, and what has been spent of it. The run, each call and each turn have one.
type spending struct {
	parent *spending
	limits budget.Limits
	meter  *budget.Meter     // stopped, so that it judges only the readings given to it and never the real clock
	mark   func(error) error // says what a spent budget ends: the run, the call, or only the turn
	began  time.Duration
	usage  event.Usage
}

func newSpending(parent *spending, owner string, limits budget.Limits, now time.Duration, mark func(error) error) *spending {
	a := &spending{parent: parent, limits: limits, meter: budget.NewMeter(nil, owner, limits), mark: mark, began: now}
	a.meter.Stop()
	return a
}

func (a *spending) chain(yield func(*spending) bool) {
	for a != nil && yield(a) {
		a = a.parent
	}
}

func (a *spending) add(usage event.Usage) {
	for a := range a.chain {
		a.usage.Add(usage)
	}
}

// check returns the error of the outermost budget that is used up, or nil. With onlyHard, it passes over graceful budgets.
func (a *spending) check(now time.Duration, onlyHard bool) (err error) {
	for a := range a.chain {
		reading := budget.Spent{Output: a.usage.Output, Elapsed: now - a.began}
		if a.usage.Cost != nil {
			reading.Cost = *a.usage.Cost
		}
		if spent := a.judge(reading); spent != nil && (a.limits.Hard || !onlyHard) {
			err = spent
		}
	}
	return err
}

func (a *spending) judge(reading budget.Spent) error {
	a.meter.CarryOver(reading, nil)
	if err := a.meter.Check(); err != nil {
		return a.mark(err)
	}
	return nil
}

// hasGrace reports whether a graceful budget lets the turn finish. A goal turn could go on without end, so it does not.
func hasGrace(turn *effect.Turn) bool {
	_, isGoal := plugin.Turn{Prompt: turn.Prompt}.Goal()
	return !isGoal
}

// cut makes p fail at a budget's deadline if that comes before p is due. A turn with grace outlasts a graceful deadline.
func (a *spending) cut(p *pending, now time.Duration) {
	turn, isTurn := p.step.Effect.(*effect.Turn)
	mayFinish := isTurn && hasGrace(turn)
	for a := range a.chain {
		if limit := a.limits.Duration; limit != nil && a.began+*limit <= p.due && (a.limits.Hard || !mayFinish) {
			p.fail(max(now, a.began+*limit), a.judge(budget.Spent{Elapsed: *limit}))
		}
	}
}
