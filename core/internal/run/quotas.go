package run

import (
	"fmt"
	"slices"
	"time"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/run/live"
)

// headroomOf leaves out the places of which nothing is known.
func headroomOf(lineup agent.Lineup) (all []effect.Headroom) {
	now := time.Now()
	for _, seat := range lineup.Chain.Seats {
		if left, known := seat.Headroom(now); known {
			reading := seat.Reading(now)
			all = append(all, effect.Headroom{
				Account: seat.String(), Model: seat.Model, Headroom: left, Windows: reading.Windows, Age: reading.Age(now).Seconds(),
			})
		}
	}
	return all
}

// seatsOfRun returns each place of the run.
func (d *desk) seatsOfRun() (seats []quota.Seat) {
	for _, a := range d.agents {
		seats = append(seats, a.Chain.Seats...)
	}
	return seats
}

// resting returns the run's accounts that have met a limit, the first to wake first.
func (d *desk) resting() (rests []live.Rest) {
	for _, seat := range d.seatsOfRun() {
		limit := seat.Limit(time.Now(), d.meter.Reserve())
		if limit == nil {
			continue
		}
		if rest := (live.Rest{Account: seat.String(), Until: limit.ResetAt.UTC(), Why: limit.Message}); !slices.Contains(rests, rest) {
			rests = append(rests, rest)
		}
	}
	slices.SortStableFunc(rests, func(a, b live.Rest) int { return a.Until.Compare(b.Until) })
	return rests
}

// quotas returns what is known of the run's subscriptions.
func (d *desk) quotas() (quotas []live.Quota) {
	seen := map[quota.Payer]bool{}
	for _, seat := range d.seatsOfRun() {
		if seen[seat.Payer] {
			continue
		}
		seen[seat.Payer] = true
		if reading := seat.Reading(time.Now()); len(reading.Windows) > 0 {
			quotas = append(quotas, live.Quota{Account: seat.String(), Reading: reading})
		}
	}
	return quotas
}

// tellQuota says at the start which accounts are known to have less of their week left than the budget allows.
func (r *Run) tellQuota(stream *stream) {
	if r.budget.Quota == nil {
		return
	}
	told := map[quota.Payer]bool{}
	for _, lineup := range r.agents {
		for _, seat := range lineup.Chain.Seats {
			week, known := seat.Reading(time.Now()).Week()
			if known && !told[seat.Payer] && 1-week.Used < *r.budget.Quota {
				told[seat.Payer] = true
				stream.note(fmt.Sprintf("%s has %s of its week left, which is less than the quota budget", seat, quota.Percent(1-week.Used)))
			}
		}
	}
}
