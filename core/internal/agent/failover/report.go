package failover

import (
	"fmt"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
)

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
	if limit := c.Seats[c.at].Limit(now, c.terms.Reserve); limit != nil {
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
