package budget

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// A Meter counts what a run, a call or a turn spends against its limits. What is added
// to one counts against every meter above it. It is safe for concurrent use.
type Meter struct {
	limits Limits
	owner  string // "run", "call" or "turn", for messages
	parent *Meter
	watch  func() // set before anything is added

	late     context.Context // ends when the time is up
	setLate  context.CancelCauseFunc
	spent    context.Context // ends when any limit is reached
	setSpent context.CancelCauseFunc
	noGrace  bool // set before the turn begins

	mu               sync.Mutex // guards the fields below
	cost             float64
	output           int64
	quota            float64
	elapsed          time.Duration // until since
	since            time.Time
	running          bool // the clock
	stopped          bool
	working, waiting int // effects under it, and those of them that wait for a person
	alarm            *time.Timer
	switched         func()
}

// NewMeter starts a meter and its clock. parent may be nil.
func NewMeter(parent *Meter, owner string, limits Limits) *Meter {
	m := &Meter{limits: limits, owner: owner, parent: parent}
	m.late, m.setLate = context.WithCancelCause(context.Background())
	m.spent, m.setSpent = context.WithCancelCause(context.Background())
	m.change(func() {})
	return m
}

// Spent is a meter's reading.
type Spent struct {
	Cost    float64       `json:"cost"`
	Output  int64         `json:"output"`
	Elapsed time.Duration `json:"elapsed"`
	Quota   float64       `json:"quota,omitempty"` // the share of weekly windows
}

// Spent returns the reading.
func (m *Meter) Spent() Spent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Spent{m.cost, m.output, m.elapsedLocked(), m.quota}
}

// CarryOver sets this meter alone to an earlier reading, and has watch called
// after each later [Meter.Add].
func (m *Meter) CarryOver(earlier Spent, watch func()) {
	m.change(func() {
		m.cost, m.output, m.elapsed, m.quota = earlier.Cost, earlier.Output, earlier.Elapsed, earlier.Quota
		m.watch = watch
	})
}

func (m *Meter) each(visit func(*Meter)) {
	for ; m != nil; m = m.parent {
		visit(m)
	}
}

// Add counts more spending.
func (m *Meter) Add(cost float64, outputTokens int64) {
	m.each(func(m *Meter) {
		if m.add(cost, outputTokens); m.watch != nil {
			m.watch()
		}
	})
}

func (m *Meter) add(cost float64, outputTokens int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cost += cost
	m.output += outputTokens
	if err := m.lateLocked(); err != nil {
		m.setLate(err)
	}
	if err := m.spentLocked(); err != nil {
		m.setSpent(err)
	}
}

// Check returns an error if this meter or one above it allows no more turns.
// The outermost one speaks.
func (m *Meter) Check() (err error) {
	m.each(func(m *Meter) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if spent := m.spentLocked(); spent != nil {
			err = spent
		}
	})
	return err
}

// DenyGrace has every limit, here or above, count as hard for the turn that m meters.
func (m *Meter) DenyGrace() { m.noGrace = true }

// cutBy returns a context that ends when the limits of above cut m's turn off.
func (m *Meter) cutBy(above *Meter) context.Context {
	if above.limits.Hard || m.noGrace {
		return above.spent
	}
	return context.Background()
}

// Halted returns an error if a hard limit has been reached, here or above.
func (m *Meter) Halted() (err error) {
	m.each(func(above *Meter) { err = cmp.Or(context.Cause(m.cutBy(above)), err) })
	return err
}

// CapsCost reports whether this meter or one above it limits the cost, and
// whether one of those is hard.
func (m *Meter) CapsCost() (caps, hard bool) {
	m.each(func(m *Meter) {
		if m.limits.CapsCost() {
			caps, hard = true, hard || m.limits.Hard
		}
	})
	return caps, hard || caps && m.noGrace
}

func (m *Meter) lateLocked() error {
	if limit := m.limits.Duration; limit != nil && m.elapsedLocked() >= *limit {
		return m.exceeded(Limits{Duration: limit})
	}
	return nil
}

func (m *Meter) spentLocked() error {
	// Ten turns of $0.10 add up to a hair under $1.
	const rounding = 1e-9
	if limit := m.limits.Cost; limit != nil && m.cost >= *limit-rounding {
		return m.exceeded(Limits{Cost: limit})
	}
	if limit := m.limits.OutputTokens; limit != nil && m.output >= *limit {
		return m.exceeded(Limits{OutputTokens: limit})
	}
	if limit := m.limits.Quota; limit != nil && m.quota >= *limit-rounding {
		return m.exceeded(Limits{Quota: limit})
	}
	return m.lateLocked()
}

// GuardTurn returns a context that ends when a hard limit is reached.
func (m *Meter) GuardTurn(ctx context.Context) (_ context.Context, release func()) {
	return m.guard(ctx, m.cutBy)
}

// GuardTime returns a context that ends when the time is up. Only a turn is
// allowed to finish past that.
func (m *Meter) GuardTime(ctx context.Context) (_ context.Context, release func()) {
	return m.guard(ctx, func(m *Meter) context.Context { return m.late })
}

func (m *Meter) guard(ctx context.Context, pick func(*Meter) context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var detach []func() bool
	m.each(func(m *Meter) {
		m.add(0, 0) // the alarm may be due and not yet have rung
		if signal := pick(m); signal.Err() != nil {
			cancel(context.Cause(signal))
		} else {
			detach = append(detach, context.AfterFunc(signal, func() { cancel(context.Cause(signal)) }))
		}
	})
	return ctx, func() {
		for _, stop := range detach {
			stop()
		}
		cancel(nil)
	}
}

// Raised reports whether err says that this very meter's budget is spent.
func (m *Meter) Raised(err error) bool {
	spent, ok := errors.AsType[exceededError](err)
	return ok && spent.meter == m
}

func (m *Meter) exceeded(limit Limits) error {
	return exceededError{failure.New(failure.Budget, "the %s's budget is spent (%s)", m.owner, limit), m}
}

type exceededError struct {
	error
	meter *Meter
}

func (e exceededError) Unwrap() error { return e.error }
