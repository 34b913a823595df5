package failover

import (
	"cmp"
	"fmt"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin/failure"
)

const (
	// A limit that names no reset is tried again after pauses that double between these two.
	firstPause, longestPause = 10 * time.Second, 15 * time.Minute
	// blindPatience is how long that goes on where no time budget would end it.
	blindPatience = 6 * time.Hour
	// maxResets is how often in a row a named reset is believed although the limit stayed.
	maxResets = 24
	// tight is the headroom below which a new session looks for another account.
	tight = 0.05
)

// A Move is what to do next: wait, then try the turn on a place.
type Move struct {
	Place  int
	Wait   time.Duration
	Notice string       // for the user; "" if nothing is out of the ordinary
	Limit  failure.Kind // set if a limit is the reason
}

// Terms are what a turn's budgets and session mean for its course.
type Terms struct {
	Reserve  float64   // the share of each window to leave unused
	Deadline time.Time // when a time budget ends any wait; zero if none does
	Fresh    bool      // the session has no conversation yet
}

// A Course is the way of one turn through a chain.
type Course struct {
	Chain
	terms Terms
	at    int
	tried []trial
}

// A trial is how one place has fared.
type trial struct {
	retries int
	since   time.Time // its first failure
	last    *failure.Error
	out     bool

	// These are of its limits since the model last answered.
	resets, pauses int
	blindSince     time.Time
	until          time.Time // the end of a rest that this turn began, should the shared record be lost
}

// Begin starts a turn on the place that took the session's last.
func (c Chain) Begin(at int, terms Terms) *Course {
	return &Course{Chain: c, terms: terms, at: at, tried: make([]trial, len(c.Places))}
}

// Advanced notes that the model has answered at the present place, so that its next limit is a new one.
func (c *Course) Advanced() {
	t := &c.tried[c.at]
	t.resets, t.pauses, t.blindSince = 0, 0, time.Time{}
}

// Next returns the first move for a nil failed, and otherwise what follows that
// failure of the last move. If nothing does, it returns the failure of each place. After
// a move's wait, call it with nil again: another run may have met a limit meanwhile.
func (c *Course) Next(now time.Time, failed error) (Move, error) {
	if failed == nil {
		return c.choose(now, nil)
	}
	c.terms.Fresh = false
	fault, t, rule := failure.From(failed), &c.tried[c.at], c.rules[c.at]
	least, movable := treatment(fault.Kind)
	if !movable {
		return Move{}, failed
	}
	t.since, t.last = cmp.Or(t.since, now), fault
	inTime := rule.Timeout == 0 || now.Sub(t.since) < rule.Timeout
	if quota.IsLimit(fault.Kind) {
		c.rest(now, fault, inTime)
		return c.choose(now, failed)
	}
	tries := max(least, rule.Tries)
	if t.out = least < 0 || t.retries >= tries || !inTime; t.out {
		return c.choose(now, failed)
	}
	t.retries++
	wait := backoff(rule.Policy, t.retries)
	return Move{Place: c.at, Wait: wait, Notice: fmt.Sprintf("%s; trying again in %s (%d of %d)", c.report(c.at), wait.Round(100*time.Millisecond), t.retries, tries)}, nil
}

// rest leaves the present place alone until its limit lifts, or else for a pause.
func (c *Course) rest(now time.Time, limit *failure.Error, inTime bool) {
	t, seat := &c.tried[c.at], c.Seats[c.at]
	reset := cmp.Or(quota.Believed(limit.ResetAt, now), quota.ResetIn(limit.Message, now))
	if !reset.IsZero() && t.resets < maxResets {
		t.resets++
		t.until = now.Add(max(reset.Sub(now), time.Second))
	} else {
		t.blindSince = cmp.Or(t.blindSince, now)
		t.out = !inTime || c.terms.Deadline.IsZero() && now.Sub(t.blindSince) >= blindPatience
		t.until = now.Add(max(min(firstPause<<min(t.pauses, 16), longestPause), reset.Sub(now)))
		t.pauses++
	}
	seat.Rest(quota.RestAfter(limit, seat.Model, t.until))
}

// Spares returns the other places that have not failed this turn for good.
func (c *Course) Spares() (spares []quota.Seat) {
	for i, t := range c.tried {
		if i != c.at && !t.out {
			spares = append(spares, c.Seats[i])
		}
	}
	return spares
}

// treatment gives the retries that a kind gets at the least, or -1 if it never
// gets one, and whether another place could do better.
func treatment(kind failure.Kind) (retries int, movable bool) {
	switch kind {
	case failure.Contended:
		return 3, true
	case failure.Killed, failure.Dropped:
		return 1, true
	case failure.Throttled, failure.Spent, failure.Failed, failure.Timeout, failure.Adapter:
		return 0, true
	case failure.Refused, failure.Unlisted, failure.Retired, failure.Missing, failure.Sandboxed:
		return -1, true
	}
	return -1, false
}

// choose takes the present place if it is free, else the first that is, else
// the one whose rest ends first.
func (c *Course) choose(now time.Time, failed error) (Move, error) {
	best := Move{Place: -1}
	for _, i := range c.order() {
		if wait := c.wait(i, now); !c.tried[i].out && (best.Place < 0 || wait < best.Wait) {
			best = Move{Place: i, Wait: wait}
		}
	}
	if best.Place < 0 {
		return Move{}, c.verdict(failed)
	}
	why := c.whyNot(now, failed)
	if roomier, found := c.roomier(best.Place, now); found {
		best.Place, why = roomier, cmp.Or(why, nameOf(c.Places[c.at])+" has little quota left")
	}
	switch name := nameOf(c.Places[best.Place]); {
	case best.Wait > 0:
		best.Notice = why + "; " + c.waitNotice(name, now, best.Wait)
	case best.Place != c.at:
		best.Notice = why + "; going on with " + name
	}
	if kind := failure.KindOf(failed); quota.IsLimit(kind) {
		best.Limit = kind
	} else if best.Wait > 0 {
		best.Limit = failure.Throttled
	}
	c.at = best.Place
	return best, nil
}

// wait returns how long the ith place must still be left alone.
func (c *Course) wait(i int, now time.Time) time.Duration {
	wait := max(0, c.tried[i].until.Sub(now))
	if limit := c.Seats[i].Limit(now, c.terms.Reserve); limit != nil {
		return max(wait, limit.ResetAt.Sub(now))
	}
	return wait
}

// roomier finds a better account for a new session than one that it would soon have to leave.
// It must be the same model, and not on a key, which would be billed while the plan has room.
func (c *Course) roomier(chosen int, now time.Time) (int, bool) {
	hasRoom := func(i int) bool {
		left, _ := c.Seats[i].Headroom(now)
		return left >= c.terms.Reserve+tight
	}
	if !c.terms.Fresh || len(c.Places) == 1 || hasRoom(chosen) {
		return 0, false
	}
	for i, seat := range c.Seats {
		if seat.CLI == c.Seats[chosen].CLI && seat.Model == c.Seats[chosen].Model && !seat.Metered && hasRoom(i) && c.wait(i, now) == 0 {
			return i, true
		}
	}
	return 0, false
}

// order puts the present place first, and then the others of its CLI, since they keep the conversation.
func (c *Course) order() []int {
	same, others := []int{c.at}, []int{}
	for i, place := range c.Places {
		if place.CLI != c.Places[c.at].CLI {
			others = append(others, i)
		} else if i != c.at {
			same = append(same, i)
		}
	}
	return append(same, others...)
}
