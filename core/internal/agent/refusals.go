package agent

import (
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin/failure"
)

const (
	// farOff is the longest wait for a limit that is left to a CLI, which may not show it.
	farOff = time.Minute
	// outage is how many dropped requests in a row mean that a server is down.
	outage = 3
	// lookEvery is how often the shared record is read while a CLI waits.
	lookEvery = 250 * time.Millisecond
)

// refused hears of a request that the model's server turned down, and spares the
// CLI those retries that are of no use.
func (s *Session) refused(seat quota.Seat, why *failure.Error) {
	limited := quota.IsLimit(why.Kind)
	// A relayed CLI may go on with another model, so its payer rests only once a try has failed.
	if limited && time.Until(why.ResetAt) > 0 && s.agent.Gated() {
		seat.Rest(quota.RestAfter(why, seat.Model, why.ResetAt))
	}
	if why.Kind == failure.Dropped { // a CLI shows only the status
		s.notice(why.Message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.turn
	if t == nil {
		return
	}
	if limited || isRejected(why) {
		t.limit = why
	}
	if why.Kind == failure.Dropped {
		t.faults++
	}
	// A relayed CLI is left to do all that it would do without the gateway.
	hopeless := why.Kind == failure.Refused || s.agent.Gated() && (why.Kind == failure.Spent || limited && outlastsCLI(why.ResetAt))
	if hopeless || (limited || t.faults >= outage) && t.anyFree(t.spares) {
		t.cut(why)
	}
}

// outlastsCLI reports whether a limit lasts too long to leave the wait to the CLI.
func outlastsCLI(until time.Time) bool { return time.Until(until) > farOff }

// retrying reads a notice of a CLI that goes direct, which is all that hmz learns of its retries.
func (s *Session) retrying(notice string) {
	kind := failure.Classify(0, notice)
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.turn
	switch {
	case t == nil || s.agent.Gated() || !quota.IsLimit(kind):
	case t.anyFree(t.spares):
		t.cut(failure.New(kind, "%s", notice))
	default:
		t.activity.waiting = true
		go s.watchWait(t, s.chain.Seats[s.at])
	}
}

// watchWait ends a CLI's wait for its next retry, if the account is found to be spent meanwhile.
func (s *Session) watchWait(t *turn, seat quota.Seat) {
	for waiting := true; waiting; time.Sleep(lookEvery) {
		why := s.heldBack(t, seat)
		s.locked(func() {
			if waiting = t.activity.waiting; waiting && why != nil {
				t.cut(why)
			}
		})
	}
}
