package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// Quota shares what the CLI has learnt of its subscription, and counts it against the turn's budgets.
func (h host) Quota(report plugin.Quota) {
	seat, reading := h.seat(), quota.NewReading(report, time.Now())
	share := h.crew.gauge.Add(seat.Payer, reading)
	var t *turn
	var firstPaid bool
	h.locked(func() {
		if t = h.last; t != nil {
			t.activity.waiting = false // a request was answered
		}
		firstPaid = report.Paid && !h.paid
		h.paid = report.Paid
	})
	if t == nil {
		return
	}
	t.meter.AddQuota(share)
	// The guards read that record.
	if err := seat.Record(reading); err != nil && (t.meter.Reserve() > 0 || report.Paid && !seat.ExtraUsage) {
		h.run.Abort(failure.New(failure.Storage, "cannot keep the quota of %s: %v", seat.Payer, err))
	}
	if firstPaid && seat.ExtraUsage {
		h.notice("the plan of " + seat.String() + " is used up, so its requests are now paid extra usage")
	}
}

// Ready ends the try if its next request should not be sent.
func (h host) Ready(context.Context) error {
	t := h.currentTurn()
	if t == nil {
		return nil
	}
	why := h.heldBack(t, h.seat())
	h.mu.Lock()
	defer h.mu.Unlock()
	if why != nil {
		t.cut(why)
		return why
	}
	t.activity.admitted = true
	return nil
}

// seat returns the model and the payer of the session's present place.
func (s *Session) seat() quota.Seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chain.Seats[s.at]
}

// heldBack returns the limit that a request must not be sent into, or nil. A short
// rest with nowhere else to go is left to the CLI.
func (s *Session) heldBack(t *turn, seat quota.Seat) error {
	limit := seat.Limit(time.Now(), t.meter.Reserve())
	if limit == nil {
		return nil
	}
	var spares []quota.Seat
	s.locked(func() { spares = t.spares })
	if limit.Kind == failure.Throttled && !outlastsCLI(limit.ResetAt) && !t.anyFree(spares) {
		return nil
	}
	return heldError{limit}
}

// A heldError is a limit that hmz knew of, rather than one that a request has met.
type heldError struct{ error }

func (e heldError) Unwrap() error { return e.error }

func isHeld(err error) bool { return errors.As(err, new(heldError)) }

// anyFree reports whether one of the seats could take the turn now.
func (t *turn) anyFree(seats []quota.Seat) bool {
	return slices.ContainsFunc(seats, func(seat quota.Seat) bool { return seat.Limit(time.Now(), t.meter.Reserve()) == nil })
}

// checkGauged fails if a budget rests on a quota that an answer should have brought, and did not.
func (s *Session) checkGauged(t *turn) error {
	payer := s.seat().Payer
	needsWeek := t.meter.CapsQuota()
	if needsWeek && !s.crew.gauge.Knows(payer) || t.meter.Reserve() > 0 && len(payer.Reading(time.Now()).Windows) == 0 {
		return failure.New(failure.Unsupported, "role %s was answered with no report of a subscription's quota, so a quota or reserve budget cannot be kept; sign %s in to a subscription, or limit cost or duration instead", s.agent.Role, payer)
	}
	return nil
}
