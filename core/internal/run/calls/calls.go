// Package calls tracks a run's open calls of flows: the budget of each, what has been spent
// in it, and its record in the epic. The run itself is the outermost call.
package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/sdk/plugin/failure"
)

// A Call is one call of a flow, or the run itself.
type Call struct {
	Flow  string // "" for the run
	Meter *budget.Meter

	id     string // of its Enter step; "" for the run
	task   string
	limits budget.Limits
	parent *Call
	depth  int
	tally  tally // includes what earlier runs spent in this call

	refused context.Context //nolint:containedctx // ends once this call's budget, or one around it, has refused a step
	refuse  context.CancelCauseFunc

	saving   sync.Mutex // keeps the journal's readings in order
	recorded sync.Once
	record   *epic.Call // nil until this run does something in the call
}

// Limits returns the budgets of this call and of those around it, without the run's own.
func (c *Call) Limits() (all []budget.Limits) {
	for ; c.parent != nil; c = c.parent {
		all = append(all, c.limits)
	}
	return all
}

// Usage returns what the call's finished turns have spent. Its Cost is nil if any turn's is unknown.
func (c *Call) Usage() event.Usage {
	usage, _ := c.tally.finished()
	return usage
}

// UsageNow is like Usage, but counts the running turns too, as far as the meter knows them.
func (c *Call) UsageNow() event.Usage {
	spent := c.Meter.Spent()
	usage, unpriced := c.tally.finished()
	usage.Output = max(usage.Output, spent.Output)
	if !unpriced && spent.Cost > 0 {
		usage.Cost = &spent.Cost
	}
	return usage
}

// EndOnBudget wraps the error of a spent budget, so that it ends the call or the run
// that has the budget. It returns nil for any other error.
func (c *Call) EndOnBudget(err error) error {
	for ; c != nil; c = c.parent {
		if !c.Meter.Raised(err) {
			continue
		}
		c.refuse(err)
		if c.parent == nil {
			return effect.Fatal(err)
		}
		return effect.EndCall(c.id, err)
	}
	return nil
}

var errReturned error = failure.New(failure.Interrupted, "the call has returned")

// savedSpending is what the journal keeps of a call, under its spentKey.
type savedSpending struct {
	Meter    budget.Spent `json:"meter"`
	Usage    event.Usage  `json:"usage"`
	Unpriced bool         `json:"unpriced,omitempty"`
}

// spentKey is where the journal keeps what was spent in the call or the turn that a step began.
func spentKey(step string) string { return "spent:" + step }

// A Tracker holds the open calls of one run. It is safe for concurrent use. It ignores
// failures to write the journal, since the record of the step under way meets them too.
type Tracker struct {
	Root *Call // the run itself

	stream   *stream.Stream
	journal  *journal.Journal
	total    tally        // of this epic alone
	bookings atomic.Int64 // the last ID that was given

	mu       sync.Mutex
	open     map[string]*Call  // by id
	sessions map[string]*tally // by the ID that the flow gives each
}

// NewTracker returns a tracker whose Root has the run's meter.
func NewTracker(meter *budget.Meter, events *stream.Stream, log *journal.Journal) *Tracker {
	t := &Tracker{stream: events, journal: log, open: map[string]*Call{}, sessions: map[string]*tally{}}
	t.Root = t.add(&Call{Meter: meter})
	return t
}

// Enter opens the call that a step makes, live or replayed.
func (t *Tracker) Enter(step effect.Step, e *effect.Enter) *Call {
	parent := t.Get(step.Call)
	meter := budget.NewMeter(parent.Meter, "call", e.Budget)
	return t.add(&Call{Flow: e.Flow, Meter: meter, id: step.ID, task: e.Task, limits: e.Budget, parent: parent, depth: parent.depth + 1})
}

// add has a call go on from what an earlier run spent in it.
func (t *Tracker) add(c *Call) *Call {
	around := context.Background()
	if c.parent != nil {
		around = c.parent.refused
	}
	c.refused, c.refuse = context.WithCancelCause(around)
	var earlier savedSpending
	t.journal.Kept(spentKey(c.id), &earlier)
	c.tally.usage = earlier.Usage
	c.tally.unpriced = earlier.Unpriced
	c.Meter.CarryOver(earlier.Meter, func() { t.save(c) })
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[c.id] = c
	return c
}

// Get returns the open call that an [effect.Step]'s Call names.
func (t *Tracker) Get(id string) *Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open[id]
}

// Close stops a call's clock and forgets it. It records nothing.
func (t *Tracker) Close(c *Call) {
	c.Meter.Stop()
	c.refuse(errReturned) // or the caller would hold on to it
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, c.id)
}

func (t *Tracker) innermostFirst() []*Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.open), func(a, b *Call) int { return cmp.Compare(b.depth, a.depth) })
}

// Record returns a call's record in the epic, or nil for the run. The first use begins the
// record, so that a resumed run has none for the calls that it only replayed.
func (t *Tracker) Record(c *Call) *epic.Call {
	if c.parent == nil {
		return nil
	}
	c.recorded.Do(func() {
		c.record = t.stream.Called(t.Record(c.parent), c.Flow, c.task)
		t.stream.LogStep(epic.Step{ID: c.id, Op: new(effect.Enter).Op(), About: c.Flow})
	})
	return c.record
}

// Abandon ends the records of the calls that the run's end has cut short.
func (t *Tracker) Abandon(how event.How, reason string) {
	for _, c := range t.innermostFirst() {
		if c.record != nil {
			_ = t.stream.Returned(c.record, how, reason) // the run's own ending says if the disk is full
		}
	}
}

func (t *Tracker) save(c *Call) {
	c.saving.Lock()
	defer c.saving.Unlock()
	usage, unpriced := c.tally.all()
	_ = t.journal.Keep(c.id, spentKey(c.id), savedSpending{c.Meter.Spent(), usage, unpriced})
	t.stream.Changed()
}

// KeepTime saves the calls' clocks now and then, and once more at stop. So a kill in a
// long turn gives back no more than a hundredth of the run's time budget.
func (t *Tracker) KeepTime(limits budget.Limits) (stop func()) {
	every := 30 * time.Second
	if limits.Duration != nil {
		every = max(100*time.Millisecond, min(every, *limits.Duration/100))
	}
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		ticks := time.Tick(every)
		for last := false; !last; {
			select {
			case <-ticks:
			case <-done:
				last = true
			}
			for _, c := range t.innermostFirst() {
				t.save(c)
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
	}
}

// TurnMeter returns the meter of a turn in c. It goes on from what the turn had spent when
// an earlier run was cut off in it. Call stop with whether this run is being cut off too.
func (t *Tracker) TurnMeter(step string, c *Call, limits budget.Limits) (_ *budget.Meter, stop func(cutOff bool)) {
	meter := budget.NewMeter(c.Meter, "turn", limits)
	if limits.Any() {
		var earlier budget.Spent
		t.journal.Kept(spentKey(step), &earlier)
		meter.CarryOver(earlier, func() { _ = t.journal.Keep(step, spentKey(step), meter.Spent()) })
	}
	return meter, func(cutOff bool) {
		meter.Stop()
		if limits.Any() && !cutOff {
			_ = t.journal.Keep(step, spentKey(step), budget.Spent{}) // a turn that failed gets its whole budget again
		}
	}
}

// A Booking enters one turn's spending in the epic and in its calls while the turn
// runs, so that a kill loses none of it.
type Booking struct {
	Step int // the number of the turn's events; set it before anything is spent

	tracker *Tracker
	call    *Call
	id      int64
	tallies []*tally // of the turn's calls, and of its session if that is asked after
}

// Book begins the booking of a turn in c.
func (t *Tracker) Book(c *Call) *Booking {
	b := &Booking{tracker: t, call: c, id: t.bookings.Add(1)}
	for ; c != nil; c = c.parent {
		b.tallies = append(b.tallies, &c.tally)
	}
	return b
}

// BookTurn is Book for a flow's own turn, which counts as running until the booking is closed.
func (t *Tracker) BookTurn(c *Call, e *effect.Turn) *Booking {
	b := t.Book(c)
	if !e.Last { // or nobody can ask after the session
		b.tallies = append(b.tallies, t.sessionTally(e.Session.ID))
	}
	for _, tally := range b.tallies {
		tally.begin(b.id)
	}
	return b
}

// Recall counts a replayed turn for its session. What its calls have spent comes from the journal.
func (t *Tracker) Recall(e *effect.Turn) {
	if !e.Last {
		t.sessionTally(e.Session.ID).add(0, session.Reply{Text: e.Result.Text, Usage: e.Result.Usage}, nil)
	}
}

func (t *Tracker) sessionTally(id string) *tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sessions[id] == nil {
		t.sessions[id] = new(tally)
	}
	return t.sessions[id]
}

// LiveUsage returns what some sessions have spent so far, or with none what c has.
func (t *Tracker) LiveUsage(c *Call, sessions []string) effect.LiveUsageResult {
	result := effect.LiveUsageResult{Seconds: c.Meter.Elapsed().Seconds()}
	var tallies []*tally
	for _, id := range sessions {
		tallies = append(tallies, t.sessionTally(id))
	}
	if len(sessions) == 0 {
		tallies = append(tallies, &c.tally)
	}
	known := true
	for _, tally := range tallies {
		usage, unpriced := tally.all()
		result.Usage.Add(usage)
		result.TurnSeconds += tally.duration().Seconds()
		known = known && !unpriced
	}
	if !known {
		result.Usage.Cost = nil
	}
	return result
}

// Update takes all that the turn has spent so far. The journal gets it when the
// turn's meter hears of it, which comes next.
func (b *Booking) Update(usage event.Usage) {
	b.record(usage)
	for _, tally := range b.tallies {
		tally.update(b.id, usage)
	}
}

func (b *Booking) record(usage event.Usage) {
	if len(usage.Shares) > 0 {
		b.tracker.stream.Book(epic.Booking{At: time.Now(), ID: b.id, Step: b.Step, Shares: usage.Shares})
	}
}

// Close adds the finished turn to the epic's total and to its calls.
func (b *Booking) Close(reply session.Reply, err error) {
	b.tracker.total.add(b.id, reply, err)
	for _, tally := range b.tallies {
		tally.add(b.id, reply, err)
	}
	for c := b.call; c != nil; c = c.parent {
		b.tracker.save(c)
	}
}

// CloseWithoutOutcome is Close for spending that counts as neither an answer nor a failure of the flow's.
func (b *Booking) CloseWithoutOutcome(usage event.Usage) {
	b.Close(session.Reply{Usage: usage}, failure.New(failure.Stopped, "the turn is over"))
}

// Late books what the CLI spends between this turn and the next.
func (b *Booking) Late(usage event.Usage) {
	after := b.tracker.Book(b.call)
	after.record(usage)
	after.CloseWithoutOutcome(usage)
}

// Total returns what this epic's turns have spent, without those of the runs that it resumes.
func (t *Tracker) Total() *event.Usage {
	usage, _ := t.total.finished()
	return &usage
}

// AllFailed returns an error if this epic's turns did nothing but fail.
func (t *Tracker) AllFailed() error {
	t.total.mu.Lock()
	defer t.total.mu.Unlock()
	if t.total.answered || t.total.lastFailure == nil {
		return nil
	}
	return fmt.Errorf("every turn failed until the budget was spent: %w", t.total.lastFailure)
}

// A tally sums up turns. It is safe for concurrent use.
type tally struct {
	mu          sync.Mutex
	usage       event.Usage
	running     map[int64]event.Usage // of the turns that are not over, by their booking
	unpriced    bool                  // some answer's cost is unknown, even if it came with no usage
	answered    bool
	lastFailure error
	began       map[int64]time.Time // of the flow's turns that are not over
	took        time.Duration       // the sum of those that are
}

func (t *tally) begin(booking int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.began == nil {
		t.began = map[int64]time.Time{}
	}
	t.began[booking] = time.Now()
}

func (t *tally) isBusy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.began) > 0
}

// duration sums the time of the turns, running ones included.
func (t *tally) duration() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := t.took
	for _, began := range t.began {
		sum += time.Since(began)
	}
	return sum
}

func (t *tally) update(booking int64, usage event.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[int64]event.Usage{}
	}
	t.running[booking] = usage
}

func (t *tally) add(booking int64, reply session.Reply, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, booking)
	if began, timed := t.began[booking]; timed {
		t.took += time.Since(began)
		delete(t.began, booking)
	}
	t.usage.Add(reply.Usage)
	switch failure.KindOf(err) {
	case "":
		t.unpriced = t.unpriced || reply.Usage.Cost == nil
		if strings.TrimSpace(reply.Text) == "" {
			t.lastFailure = errors.New("the answer was empty")
		} else {
			t.answered = true
		}
	case failure.Budget, failure.Stopped:
		if session.EndedWaiting(err) {
			t.lastFailure = errors.New("no account's limit lifted in time")
		}
	default:
		t.lastFailure = err
	}
}

// finished sums the turns that are over. The sum has no Cost if a turn had none.
func (t *tally) finished() (usage event.Usage, unpriced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	usage = t.usage
	if t.unpriced {
		usage.Cost = nil
	}
	return usage, t.unpriced
}

// all sums the running turns too, and keeps whatever part of the cost is known.
func (t *tally) all() (usage event.Usage, unpriced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	usage = t.usage
	for _, running := range t.running {
		usage.Add(running)
	}
	return usage, t.unpriced
}
