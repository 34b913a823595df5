package budget

import (
	"cmp"
	"context"
	"errors"
	"strings"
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
	watch  func() // called after each Add; CarryOver sets it before any

	late     context.Context // ends when the time is up
	setLate  context.CancelCauseFunc
	spent    context.Context // ends when any limit is reached
	setSpent context.CancelCauseFunc
	noGrace  bool // DenyGrace sets it before the turn begins

	mu               sync.Mutex // guards the fields below
	cost             float64
	output           int64
	quota            float64
	elapsed          time.Duration // the time counted up to since
	since            time.Time
	running          bool        // the clock is counting
	stopped          bool        // Stop was called
	working, waiting int         // the effects under way, and how many of those wait for a person
	alarm            *time.Timer // fires when the time is up
	switched         func()      // set by OnSwitch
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

// CarryOver resumes m, but not the meters above it, from an earlier reading. watch is called
// after each later [Meter.Add].
func (m *Meter) CarryOver(earlier Spent, watch func()) {
	m.change(func() {
		m.cost = earlier.Cost
		m.output = earlier.Output
		m.elapsed = earlier.Elapsed
		m.quota = earlier.Quota
		m.watch = watch
	})
}

// Add counts more spending.
func (m *Meter) Add(cost float64, outputTokens int64) {
	for m := m; m != nil; m = m.parent {
		m.add(cost, outputTokens)
		if m.watch != nil {
			m.watch()
		}
	}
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
// Of several, it returns the outermost meter's.
func (m *Meter) Check() (err error) {
	for m := m; m != nil; m = m.parent {
		m.mu.Lock()
		err = cmp.Or(m.spentLocked(), err)
		m.mu.Unlock()
	}
	return err
}

// DenyGrace makes every limit of m and the meters above it cut off m's turn, as a hard one does.
func (m *Meter) DenyGrace() { m.noGrace = true }

// cutBy returns a context that ends when the limits of above, which may be m, must cut m's turn off.
func (m *Meter) cutBy(above *Meter) context.Context {
	if above.limits.Hard || m.noGrace {
		return above.spent
	}
	return context.Background()
}

// Halted returns an error if a hard limit has been reached, here or above.
func (m *Meter) Halted() (err error) {
	for above := m; above != nil; above = above.parent {
		err = cmp.Or(context.Cause(m.cutBy(above)), err)
	}
	return err
}

// CapsCost reports whether this meter or one above it limits the cost, and
// whether one of those is hard.
func (m *Meter) CapsCost() (caps, hard bool) {
	for m := m; m != nil; m = m.parent {
		if m.limits.CapsCost() {
			caps = true
			hard = hard || m.limits.Hard
		}
	}
	return caps, hard || caps && m.noGrace
}

func (m *Meter) lateLocked() error {
	if limit := m.limits.Duration; limit != nil && m.elapsedLocked() >= *limit {
		return m.exceeded(Limits{Duration: limit})
	}
	return nil
}

func (m *Meter) spentLocked() error {
	// This absorbs floating-point error: ten turns of $0.10 add up to just under $1.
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

// GuardTime returns a context that ends when the time is up, even if the limit is not
// hard. It is for effects other than turns, which get no grace.
func (m *Meter) GuardTime(ctx context.Context) (_ context.Context, release func()) {
	return m.guard(ctx, func(m *Meter) context.Context { return m.late })
}

func (m *Meter) guard(ctx context.Context, pick func(*Meter) context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var detach []func() bool
	for m := m; m != nil; m = m.parent {
		m.add(0, 0) // check the time now, in case the alarm is due but has not fired
		if signal := pick(m); signal.Err() != nil {
			cancel(context.Cause(signal))
		} else {
			detach = append(detach, context.AfterFunc(signal, func() { cancel(context.Cause(signal)) }))
		}
	}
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

const spentWords = "'s budget is spent"

func (m *Meter) exceeded(limit Limits) error {
	return exceededError{failure.New(failure.Budget, "the %s%s (%s)", m.owner, spentWords, limit), m}
}

type exceededError struct {
	error
	meter *Meter
}

func (e exceededError) Unwrap() error { return e.error }

// AddQuota counts a share of a subscription's weekly window as used.
func (m *Meter) AddQuota(share float64) {
	if share <= 0 {
		return
	}
	for m := m; m != nil; m = m.parent {
		m.change(func() { m.quota += share })
	}
	m.Add(0, 0) // check the limits and call the watchers
}

// CapsQuota reports whether this meter or one above it limits the share of the weekly window.
func (m *Meter) CapsQuota() (caps bool) {
	for m := m; m != nil; m = m.parent {
		caps = caps || m.limits.Quota != nil
	}
	return caps
}

// Reserve returns the largest share that this meter or one above it leaves unused.
func (m *Meter) Reserve() (share float64) {
	for m := m; m != nil; m = m.parent {
		if m.limits.Reserve != nil {
			share = max(share, *m.limits.Reserve)
		}
	}
	return share
}

// Stop stops the meter's clock for good.
func (m *Meter) Stop() { m.change(func() { m.stopped = true }) }

// Work counts one effect as under way, in this meter and those above it.
func (m *Meter) Work() (done func()) { return m.count(func(m *Meter) *int { return &m.working }) }

// Pause counts one effect as waiting for a person. A meter's clock stops while all
// the effects under it are waiting.
func (m *Meter) Pause() (resume func()) { return m.count(func(m *Meter) *int { return &m.waiting }) }

// Delegate counts this effect as waiting in the meters above. Use it while another effect
// does its work, so that only that one decides whether their clocks run.
func (m *Meter) Delegate() (resume func()) { return m.parent.Pause() }

// count adds 1 to a counter of m and of each meter above it, until undo is called.
func (m *Meter) count(counter func(*Meter) *int) (undo func()) {
	add := func(n int) {
		for m := m; m != nil; m = m.parent {
			m.change(func() { *counter(m) += n })
		}
	}
	add(1)
	return func() { add(-1) }
}

// change adds up the time so far, calls edit with the lock held, and then starts or
// stops the clock and its alarm to match.
func (m *Meter) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.elapsed = m.elapsedLocked()
	m.since = time.Now()
	edit()
	was := m.running
	m.running = !m.stopped && (m.waiting == 0 || m.waiting < m.working)
	if m.running != was && m.switched != nil {
		m.switched()
	}
	if m.alarm != nil {
		m.alarm.Stop()
	}
	if m.running && m.limits.Duration != nil {
		m.alarm = time.AfterFunc(*m.limits.Duration-m.elapsed, func() { m.add(0, 0) })
	}
}

// Deadline returns when the first time limit, here or above, runs out if no clock is paused. It is zero if there is none.
func (m *Meter) Deadline() (first time.Time) {
	for m := m; m != nil; m = m.parent {
		if m.limits.Duration == nil {
			continue
		}
		if at := time.Now().Add(*m.limits.Duration - m.Elapsed()); first.IsZero() || at.Before(first) {
			first = at
		}
	}
	return first
}

// Elapsed returns the time counted so far.
func (m *Meter) Elapsed() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.elapsedLocked()
}

func (m *Meter) elapsedLocked() time.Duration {
	if !m.running {
		return m.elapsed
	}
	return m.elapsed + time.Since(m.since)
}

// Ticking reports whether the clock is running.
func (m *Meter) Ticking() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.running
}

// OnSwitch has tell called whenever the clock starts or stops. tell must not use the meter, whose lock is held.
func (m *Meter) OnSwitch(tell func()) { m.change(func() { m.switched = tell }) }

// SpentIn reads the message of a spent budget, which is all that a journal keeps of it. limit is the key of -b
// that has run out, or "" for any other message. own says that the budget was a turn's.
func SpentIn(message string) (limit string, own bool) {
	before, rest, found := strings.Cut(message, spentWords+" (")
	shown, _, _ := strings.Cut(rest, ")")
	switch {
	case !found:
		return "", false
	case strings.HasPrefix(shown, "$"):
		limit = "cost"
	case strings.Contains(shown, "output tokens"):
		limit = "output_tokens"
	case strings.Contains(shown, "quota"):
		limit = "quota"
	default:
		limit = "duration"
	}
	return limit, strings.HasSuffix(before, "the turn")
}
