package flowtest

import (
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
)

// An account is the budget of the run, a call or a turn, on the virtual clock.
type account struct {
	parent *account
	limits budget.Limits
	meter  *budget.Meter // stopped: it only judges the readings that it is given
	mark   func(error) error
	began  time.Duration
	usage  event.Usage
}

func newAccount(parent *account, owner string, limits budget.Limits, now time.Duration, mark func(error) error) *account {
	a := &account{parent: parent, limits: limits, meter: budget.NewMeter(nil, owner, limits), mark: mark, began: now}
	a.meter.Stop()
	return a
}

func (a *account) chain(yield func(*account) bool) {
	for a != nil && yield(a) {
		a = a.parent
	}
}

func (a *account) add(usage event.Usage) {
	for a := range a.chain {
		a.usage.Add(usage)
	}
}

// spent returns the error of the outermost account that allows no more turns.
func (a *account) spent(now time.Duration, onlyHard bool) (err error) {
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

func (a *account) judge(reading budget.Spent) error {
	a.meter.CarryOver(reading, nil)
	if err := a.meter.Check(); err != nil {
		return a.mark(err)
	}
	return nil
}

// hasGrace reports whether a graceful budget lets the turn finish.
func hasGrace(turn *effect.Turn) bool {
	_, isGoal := plugin.Turn{Prompt: turn.Prompt}.Goal()
	return !isGoal
}

// cut ends p early if a deadline comes first. Some turns outlast a graceful one.
func (a *account) cut(p *pending, now time.Duration) {
	turn, isTurn := p.step.Effect.(*effect.Turn)
	mayFinish := isTurn && hasGrace(turn)
	for a := range a.chain {
		if limit := a.limits.Duration; limit != nil && a.began+*limit <= p.due && (a.limits.Hard || !mayFinish) {
			p.fail(max(now, a.began+*limit), a.judge(budget.Spent{Elapsed: *limit}))
		}
	}
}
