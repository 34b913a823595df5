package quota

import (
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// rounding absorbs floating-point error, so that 80% used is seen to reach a reserve of 20%.
const rounding = 1e-9

// A Consumer is one model that is used at one payer's expense.
type Consumer struct {
	Payer
	Model string // "" for the CLI's default
	// ExtraUsage says that the user lets the vendor bill on top of the plan.
	ExtraUsage bool
	// Metered says that the payer is a key, which is billed for each request.
	Metered bool
	// SignIn is the file of the payer's sign-in, or "". Limits that were recorded before
	// the file last changed are ignored, since they may be another subscription's.
	SignIn string
}

// Limit returns the limit that keeps the consumer from making a request now, or nil. Of
// several, it returns the last to lift. reserve is the share of each window to leave unused.
func (c Consumer) Limit(now time.Time, reserve float64) (limit *failure.Error) {
	hold := func(kind failure.Kind, until time.Time, why string) {
		if until.After(now) && (limit == nil || until.After(limit.ResetAt)) {
			limit = &failure.Error{Kind: kind, Message: why, ResetAt: until}
		}
	}
	for _, rest := range c.Rests(now) {
		if rest.Covers(c.Model) && c.stillApplies(rest.Since) {
			hold(failure.Throttled, rest.Until, "it has met a limit")
		}
	}
	reading := c.current(now)
	if !c.ExtraUsage {
		hold(failure.Spent, reading.PaidUntil, "its plan is used up, and extra usage costs money; `extra_usage: true` in a role's settings allows that")
	}
	for _, w := range reading.Windows {
		switch {
		case !c.countsIn(w) && c.Model != "": // the default model may be of any family
		case reserve > 0 && w.Used >= 1-reserve-rounding:
			hold(failure.Spent, w.endsAt(), fmt.Sprintf("its %s window has %s left, and the reserve is %s", w.Name, Percent(1-w.Used), Percent(reserve)))
		case w.Used >= 1 && c.countsIn(w) && !c.ExtraUsage:
			hold(failure.Spent, w.endsAt(), "its "+w.Name+" window is used up")
		}
	}
	return limit
}

// stillApplies reports whether the sign-in is unchanged since a limit was recorded.
// A file that is dated in the future counts as unchanged.
func (c Consumer) stillApplies(recorded time.Time) bool {
	info, err := os.Stat(c.SignIn)
	return err != nil || !info.ModTime().After(recorded) || info.ModTime().After(time.Now())
}

// current returns the part of the payer's reading that still applies to its sign-in.
func (c Consumer) current(now time.Time) Reading {
	reading := c.Reading(now)
	if !c.stillApplies(reading.SeenAt) {
		return Reading{}
	}
	reading.Windows = slices.DeleteFunc(reading.Windows, func(w Window) bool { return !c.stillApplies(w.SeenAt) })
	return reading
}

func (c Consumer) countsIn(w Window) bool { return w.Family == "" || inFamily(c.Model, w.Family) }

// Headroom returns the share that is left of the consumer's fullest window, if any is known.
func (c Consumer) Headroom(now time.Time) (left float64, known bool) {
	left = 1
	for _, w := range c.current(now).Windows {
		if c.countsIn(w) {
			left = min(left, 1-w.Used)
			known = true
		}
	}
	return left, known
}

// Percent formats a share, such as "12.5%".
func Percent(share float64) string { return fmt.Sprintf("%g%%", math.Round(share*1000)/10) }
