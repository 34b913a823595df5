package failover

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin/failure"
)

const (
	// A limit that names no reset is tried again after pauses that double between these two.
	firstPause, longestPause = 10 * time.Second, 15 * time.Minute
	// blindPatience is how long those pauses go on if no time budget would end them.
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
	since   time.Time // when it first failed
	last    *failure.Error
	out     bool // it gets no more tries in this turn

	// These count the limits that it has met since the model last answered.
	resets, pauses int       // with a named reset, and without
	blindSince     time.Time // when the first pause began
	until          time.Time // when its rest ends, in case the shared record of that is lost
}

// Begin starts a turn at the place with that index, which took the session's last turn.
func (c Chain) Begin(at int, terms Terms) *Course {
	return &Course{Chain: c, terms: terms, at: at, tried: make([]trial, len(c.Places))}
}

// Advanced notes that the model has answered at the present place, so that its next limit is a new one.
func (c *Course) Advanced() {
	t := &c.tried[c.at]
	t.resets, t.pauses = 0, 0
	t.blindSince = time.Time{}
}

// Served notes that the present place has finished the turn, so its key is good.
func (c *Course) Served() {
	if consumer := c.Consumers[c.at]; consumer.Metered {
		consumer.Accept()
	}
}

// Next returns the first move for a nil failed, and otherwise what follows that
// failure of the last move. If nothing does, it returns the failure of each place. After
// a move's wait, call it with nil again: another run may have met a limit meanwhile.
func (c *Course) Next(now time.Time, failed error) (Move, error) {
	if failed == nil {
		return c.choose(now, nil)
	}
	c.terms.Fresh = false
	fault := failure.From(failed)
	t, rule := &c.tried[c.at], c.rules[c.at]
	least, movable := treatment(fault.Kind)
	if !movable {
		return Move{}, failed
	}
	t.since = cmp.Or(t.since, now)
	t.last = fault
	if fault.Kind == failure.Refused && c.Consumers[c.at].Metered {
		c.Consumers[c.at].Refuse(now)
	}
	inTime := rule.Timeout == 0 || now.Sub(t.since) < rule.Timeout
	if quota.IsLimit(fault.Kind) {
		c.rest(now, fault, inTime)
		return c.choose(now, failed)
	}
	tries := max(least, rule.Tries)
	t.out = least < 0 || t.retries >= tries || !inTime
	if t.out {
		return c.choose(now, failed)
	}
	t.retries++
	wait := backoff(rule.Policy, t.retries)
	return Move{Place: c.at, Wait: wait, Notice: fmt.Sprintf("%s; trying again in %s (%d of %d)", c.report(c.at), wait.Round(100*time.Millisecond), t.retries, tries)}, nil
}

// rest leaves the present place alone until its limit lifts, or else for a pause.
func (c *Course) rest(now time.Time, limit *failure.Error, inTime bool) {
	t, consumer := &c.tried[c.at], c.Consumers[c.at]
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
	consumer.Rest(quota.RestAfter(limit, consumer.Model, t.until))
}

// Spares returns the other places that have not failed this turn for good.
func (c *Course) Spares() (spares []quota.Consumer) {
	for i, t := range c.tried {
		if i != c.at && !t.out {
			spares = append(spares, c.Consumers[i])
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
		best.Place = roomier
		why = cmp.Or(why, nameOf(c.Places[c.at])+" has little quota left")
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
	if limit := c.Consumers[i].Limit(now, c.terms.Reserve); limit != nil {
		return max(wait, limit.ResetAt.Sub(now))
	}
	return wait
}

// roomier finds another account for a new session, if the chosen one has little quota left. That account
// must have the same model, and must not use a key, which would be billed while the plan still has room.
func (c *Course) roomier(chosen int, now time.Time) (int, bool) {
	hasRoom := func(i int) bool {
		left, _ := c.Consumers[i].Headroom(now)
		return left >= c.terms.Reserve+tight
	}
	if !c.terms.Fresh || len(c.Places) == 1 || hasRoom(chosen) {
		return 0, false
	}
	for i, consumer := range c.Consumers {
		if consumer.CLI == c.Consumers[chosen].CLI && consumer.Model == c.Consumers[chosen].Model && !consumer.Metered && hasRoom(i) && c.wait(i, now) == 0 {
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

// report gives a place's latest failure, in one line.
func (c *Course) report(i int) string {
	last := c.tried[i].last
	return fmt.Sprintf("%s: %s (%.300s)", nameOf(c.Places[i]), last.Kind, strings.Join(strings.Fields(last.Message), " "))
}

// whyNot says what keeps the turn from its present place, or returns "".
func (c *Course) whyNot(now time.Time, failed error) string {
	name := nameOf(c.Places[c.at])
	if failed != nil {
		return c.report(c.at)
	}
	if limit := c.Consumers[c.at].Limit(now, c.terms.Reserve); limit != nil {
		return name + " is resting, as " + limit.Message
	}
	if c.tried[c.at].until.After(now) {
		return name + " is resting"
	}
	return ""
}

// verdict returns the failure of the present place, with that of each other one.
func (c *Course) verdict(failed error) error {
	var others []string
	for i, t := range c.tried {
		if i != c.at && t.last != nil {
			others = append(others, c.report(i))
		}
	}
	if len(others) == 0 {
		return failed
	}
	return fmt.Errorf("%s: %w; before that, %s", nameOf(c.Places[c.at]), failed, strings.Join(others, "; "))
}

// waitNotice says how long the turn waits for a place, and whether its budget ends sooner.
func (c *Course) waitNotice(name string, now time.Time, wait time.Duration) string {
	until := now.Add(wait)
	notice := fmt.Sprintf("waiting %s, until %s, for the limit of %s to lift", wait.Round(time.Second), quota.When(until), name)
	if deadline := c.terms.Deadline; !deadline.IsZero() && until.After(deadline) {
		notice += ", but the time budget ends before that"
	}
	return notice
}

const maxBackoff = time.Minute

// backoff returns the wait before the nth retry, from 1.
func backoff(policy string, n int) time.Duration {
	const longest = 16 // by this retry, every policy but linear has reached maxBackoff
	seconds := 1 << (min(n, longest) - 1)
	switch policy {
	case "none":
		seconds = 0
	case "constant":
		seconds = 1
	case "linear":
		seconds = n
	case "fibonacci":
		seconds = 1
		for before, i := 0, 1; i < min(n, longest); i++ {
			before, seconds = seconds, before+seconds
		}
	}
	wait := min(time.Duration(seconds)*time.Second, maxBackoff)
	if policy == "" || policy == "exponential-jitter" {
		return wait/2 + rand.N(wait/2)
	}
	return wait
}
