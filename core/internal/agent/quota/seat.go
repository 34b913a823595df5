package quota

import (
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// rounding keeps 80% used from passing for less than 100% less a reserve of 20%.
const rounding = 1e-9

// A Seat is one model on one payer.
type Seat struct {
	Payer
	Model string // "" for the CLI's default
	// ExtraUsage says that the user lets the vendor bill on top of the plan.
	ExtraUsage bool
	// Metered says that it is on a key, which is billed for each request.
	Metered bool
	// SignIn is the file of its sign-in, or "". What was learnt before that last changed may be another subscription's.
	SignIn string
}

// Limit returns what keeps a seat from taking a request now, or nil. Of several
// it is the last to lift. reserve is the share of each window to leave unused.
func (s Seat) Limit(now time.Time, reserve float64) (limit *failure.Error) {
	hold := func(kind failure.Kind, until time.Time, why string) {
		if until.After(now) && (limit == nil || until.After(limit.ResetAt)) {
			limit = &failure.Error{Kind: kind, Message: why, ResetAt: until}
		}
	}
	for _, rest := range s.Rests(now) {
		if rest.Covers(s.Model) && s.holds(rest.Since) {
			hold(failure.Throttled, rest.Until, "it has met a limit")
		}
	}
	reading := s.current(now)
	if !s.ExtraUsage {
		hold(failure.Spent, reading.PaidUntil, "its plan is used up, and extra usage costs money; `extra_usage: true` in a role's settings allows that")
	}
	for _, w := range reading.Windows {
		switch {
		case !s.countsIn(w) && s.Model != "": // the default model may be of any family
		case reserve > 0 && w.Used >= 1-reserve-rounding:
			hold(failure.Spent, w.endsAt(), fmt.Sprintf("its %s window has %s left, and the reserve is %s", w.Name, Percent(1-w.Used), Percent(reserve)))
		case w.Used >= 1 && s.countsIn(w) && !s.ExtraUsage:
			hold(failure.Spent, w.endsAt(), "its "+w.Name+" window is used up")
		}
	}
	return limit
}

// holds reports whether what was learnt at that time is still of the same sign-in.
func (s Seat) holds(learnt time.Time) bool {
	info, err := os.Stat(s.SignIn)
	return err != nil || !info.ModTime().After(learnt) || info.ModTime().After(time.Now())
}

// current returns the part of the reading that holds.
func (s Seat) current(now time.Time) Reading {
	reading := s.Reading(now)
	if !s.holds(reading.SeenAt) {
		return Reading{}
	}
	reading.Windows = slices.DeleteFunc(reading.Windows, func(w Window) bool { return !s.holds(w.SeenAt) })
	return reading
}

func (s Seat) countsIn(w Window) bool { return w.Family == "" || inFamily(s.Model, w.Family) }

// Headroom returns the share that is left of the seat's fullest window, if any is known.
func (s Seat) Headroom(now time.Time) (left float64, known bool) {
	left = 1
	for _, w := range s.current(now).Windows {
		if s.countsIn(w) {
			left, known = min(left, 1-w.Used), true
		}
	}
	return left, known
}

// Percent spells a share, such as "12.5%".
func Percent(share float64) string { return fmt.Sprintf("%g%%", math.Round(share*1000)/10) }
