package quota

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"hmz.local/sdk/plugin"
)

const (
	// assumedValidity is how long a report is trusted if it names no plausible reset.
	assumedValidity = time.Hour
	// drift is how far two reports of the same reset may differ.
	drift = 2 * time.Minute
)

// A Reading is the latest that is known of a subscription.
type Reading struct {
	Windows []Window  `json:"windows"` // the shortest first
	SeenAt  time.Time `json:"seen_at"` // the newest report
	// PaidUntil is set while the plan is used up and the vendor bills extra. It is when the plan resets.
	PaidUntil time.Time `json:"paid_until,omitzero"`
}

// A Window is one limit of a plan, as it was last seen.
type Window struct {
	Name    string    `json:"name"`    // such as "5h", "week" or "week (opus)"
	Seconds int64     `json:"seconds"` // its length
	Family  string    `json:"family,omitempty"`
	Used    float64   `json:"used"` // from 0 to 1
	ResetAt time.Time `json:"reset_at,omitzero"`
	SeenAt  time.Time `json:"seen_at"`
}

// NewReading converts an adapter's report, and leaves out implausible windows and resets.
func NewReading(report plugin.Quota, now time.Time) (reading Reading) {
	reading.SeenAt = now
	for _, w := range report.Windows {
		if w.Length <= 0 || math.IsNaN(w.Used) || w.Used < 0 {
			continue
		}
		seen := Window{Name: nameOf(w), Seconds: int64(w.Length.Seconds()), Family: familyOf(w), Used: min(w.Used, 1), SeenAt: now}
		if ahead := w.ResetAt.Sub(now); ahead > 0 && ahead <= min(w.Length+drift, LongestWait) {
			seen.ResetAt = w.ResetAt
		}
		if report.Paid && seen.Used == 1 && seen.endsAt().After(reading.PaidUntil) {
			reading.PaidUntil = seen.endsAt()
		}
		reading.Windows = append(reading.Windows, seen)
	}
	if report.Paid {
		reading.PaidUntil = cmp.Or(reading.PaidUntil, now.Add(assumedValidity))
	}
	return reading
}

// With returns the reading updated by a newer one. Windows that newer lacks are kept.
func (r Reading) With(newer Reading) Reading {
	merged := Reading{Windows: slices.Clone(r.Windows), SeenAt: newer.SeenAt, PaidUntil: newer.PaidUntil}
	for _, w := range newer.Windows {
		i := slices.IndexFunc(merged.Windows, func(old Window) bool { return old.Seconds == w.Seconds && old.Family == w.Family })
		if i < 0 {
			merged.Windows = append(merged.Windows, w)
		} else if !w.isOvertakenBy(merged.Windows[i]) {
			merged.Windows[i] = w
		}
	}
	slices.SortFunc(merged.Windows, func(a, b Window) int {
		return cmp.Or(cmp.Compare(a.Seconds, b.Seconds), cmp.Compare(a.Family, b.Family))
	})
	return merged
}

// isOvertakenBy reports whether w, which arrived just after known, is in fact the
// older report. Sessions that work side by side get their answers in any order.
func (w Window) isOvertakenBy(known Window) bool {
	return w.Used < known.Used && w.SeenAt.Sub(known.SeenAt) < time.Minute && !w.follows(known)
}

// follows reports whether the window has begun anew since an earlier report.
func (w Window) follows(earlier Window) bool {
	return !earlier.ResetAt.IsZero() && (w.SeenAt.After(earlier.ResetAt) || w.ResetAt.Sub(earlier.ResetAt) > drift)
}

// endsAt returns when the report stops being true.
func (w Window) endsAt() time.Time { return cmp.Or(w.ResetAt, w.SeenAt.Add(assumedValidity)) }

func nameOf(w plugin.Window) string {
	name := fmt.Sprintf("%.3gh", w.Length.Hours())
	switch {
	case w.Length == plugin.Week:
		name = "week"
	case w.Length >= 48*time.Hour:
		name = fmt.Sprintf("%.0fd", w.Length.Hours()/24)
	}
	if w.Family != "" {
		name += " (" + familyOf(w) + ")"
	}
	return name
}

// familyOf returns the family in lower case and without control characters, since it is shown to the user.
func familyOf(w plugin.Window) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, w.Family)
}

// Record shares a reading with every run on this machine.
func (p Payer) Record(reading Reading) error {
	return update(p, readingsDir, func(known Reading) Reading { return known.With(reading) })
}

// Reading returns what is known of the payer's subscription. A window whose reset has passed is empty.
func (p Payer) Reading(now time.Time) Reading {
	reading := load[Reading](p, readingsDir)
	for i, w := range reading.Windows {
		if !w.ResetAt.IsZero() && !w.ResetAt.After(now) {
			reading.Windows[i].Used = 0
			reading.Windows[i].ResetAt = time.Time{}
		}
	}
	return reading
}

// Age returns how old the newest report is.
func (r Reading) Age(now time.Time) time.Duration { return max(0, now.Sub(r.SeenAt)) }

// Week returns the weekly window that counts every model.
func (r Reading) Week() (Window, bool) {
	for _, w := range r.Windows {
		if w.Family == "" && time.Duration(w.Seconds)*time.Second == plugin.Week {
			return w, true
		}
	}
	return Window{}, false
}

// A Gauge measures how much of each payer's weekly window is used during one run. It is safe for concurrent use.
type Gauge struct {
	mu    sync.Mutex
	weeks map[Payer]Window // the highest use reported for each payer's current week
}

// Add returns the share of the payer's week that was used since its last reading.
// A payer's first reading only sets the starting point.
func (g *Gauge) Add(payer Payer, reading Reading) (share float64) {
	week, reported := reading.Week()
	if !reported {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	last, known := g.weeks[payer]
	switch {
	case !known:
	case week.follows(last) && (week.Used < last.Used || week.SeenAt.After(last.ResetAt)):
		share = week.Used
	case week.Used < last.Used, last.follows(week): // an older report that arrived late
		return 0
	default:
		share = week.Used - last.Used
	}
	if g.weeks == nil {
		g.weeks = map[Payer]Window{}
	}
	g.weeks[payer] = week
	return share
}

// Knows reports whether the payer's week has been reported.
func (g *Gauge) Knows(payer Payer) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, known := g.weeks[payer]
	return known
}
