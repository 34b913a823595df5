package failover

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"hmz.local/sdk/plugin/failure"
)

const (
	maxBackoff = time.Minute
	// blindRest is for a limit that names no reset.
	blindRest = 30 * time.Second
	// maxResets ends a turn whose limits are back each time that they should have lifted.
	maxResets = 24
)

// A Move is what to do next: wait, then try the turn on a place.
type Move struct {
	Place  int
	Wait   time.Duration
	Notice string       // for the user; "" if nothing is out of the ordinary
	Limit  failure.Kind // set if a limit is the reason
}

// A Course is the way of one turn through a chain.
type Course struct {
	Chain
	at     int
	tried  []trial
	resets int
}

// A trial is how one place has fared.
type trial struct {
	retries int
	since   time.Time // its first failure
	out     bool
	until   time.Time // the end of a rest that this turn began, should the shared record be lost
}

// Begin starts a turn on the place that took the session's last.
func (c Chain) Begin(at int) *Course {
	return &Course{Chain: c, at: at, tried: make([]trial, len(c.Places))}
}

// Next returns the first move for a nil failed, and otherwise what follows that
// failure of the last move. If nothing does, it returns failed. After a move's
// wait, call it with nil again: another run may have met a limit meanwhile.
func (c *Course) Next(now time.Time, failed error) (Move, error) {
	if failed == nil {
		return c.choose(now, "", nil)
	}
	fault, t, rule := failure.From(failed), &c.tried[c.at], c.rules[c.at]
	least, movable := treatment(fault.Kind)
	if !movable {
		return Move{}, failed
	}
	t.since = cmp.Or(t.since, now)
	why := fmt.Sprintf("%s: %s; ", nameOf(c.Places[c.at]), fault.Kind)
	retry := least >= 0 && t.retries < max(least, rule.Tries) && (rule.Timeout == 0 || now.Sub(t.since) < rule.Timeout)

	if IsLimit(fault.Kind) {
		if t.until = now.Add(blindRest); !fault.ResetAt.IsZero() && c.resets < maxResets {
			c.resets++
			t.until = now.Add(max(fault.ResetAt.Sub(now), time.Second))
		} else {
			t.retries, t.out = t.retries+1, !retry
		}
		Rest(c.Payer(c.at), t.until)
		return c.choose(now, why, failed)
	}
	if t.out = !retry; t.out {
		return c.choose(now, why, failed)
	}
	t.retries++
	wait := backoff(rule.Policy, t.retries)
	return Move{Place: c.at, Wait: wait, Notice: fmt.Sprintf("%strying again in %s (%d of %d)", why, wait.Round(100*time.Millisecond), t.retries, max(least, rule.Tries))}, nil
}

// Spares returns who pays at the other places that have not failed this turn for good.
func (c *Course) Spares() (spares []Payer) {
	for i, t := range c.tried {
		if i != c.at && !t.out {
			spares = append(spares, c.Payer(i))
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
	case failure.Throttled, failure.Spent, failure.Killed, failure.Dropped:
		return 1, true
	case failure.Failed, failure.Timeout, failure.Adapter:
		return 0, true
	case failure.Refused, failure.Unlisted, failure.Retired, failure.Missing, failure.Sandboxed:
		return -1, true
	}
	return -1, false
}

// choose takes the present place if it is free, else the first that is, else
// the one whose rest ends first.
func (c *Course) choose(now time.Time, why string, failed error) (Move, error) {
	best := Move{Place: -1}
	for _, i := range append([]int{c.at}, c.order()...) {
		wait := max(0, c.tried[i].until.Sub(now), restingUntil(c.Payer(i)).Sub(now))
		if !c.tried[i].out && (best.Place < 0 || wait < best.Wait) {
			best = Move{Place: i, Wait: wait}
		}
	}
	if best.Place < 0 {
		return Move{}, failed
	}
	switch name := nameOf(c.Places[best.Place]); {
	case best.Wait > 0:
		best.Notice = fmt.Sprintf("%swaiting %s, until %s, for the limit of %s to lift", why,
			best.Wait.Round(time.Second), now.Add(best.Wait).Local().Format("Mon 15:04:05"), name)
	case best.Place != c.at:
		best.Notice = cmp.Or(why, nameOf(c.Places[c.at])+" is resting; ") + "going on with " + name
	}
	if kind := failure.KindOf(failed); IsLimit(kind) {
		best.Limit = kind
	} else if best.Wait > 0 {
		best.Limit = failure.Throttled
	}
	c.at = best.Place
	return best, nil
}

// order puts the places of the present CLI first, since they keep the conversation.
func (c *Course) order() []int {
	var same, others []int
	for i, place := range c.Places {
		if place.CLI == c.Places[c.at].CLI {
			same = append(same, i)
		} else {
			others = append(others, i)
		}
	}
	return append(same, others...)
}

// backoff returns the wait before the nth retry, from 1.
func backoff(policy string, n int) time.Duration {
	const longest = 16 // every policy but linear is at the cap by then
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
