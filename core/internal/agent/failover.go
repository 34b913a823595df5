package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hmz.local/core/internal/event"
	"hmz.local/core/internal/failover"
	"hmz.local/core/internal/quota"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const (
	// farOff is the longest wait for a limit that is left to a CLI, which may not show it.
	farOff = time.Minute
	// outage is how many dropped requests in a row mean that a server is down.
	outage = 3
	// lookEvery is how often the shared record is read while a CLI waits.
	lookEvery = 250 * time.Millisecond
	// maxRelinks ends a turn that loses its link each time.
	maxRelinks = 10
)

// exchange gets one prompt answered, at whichever of the role's places will. The
// prompt is worded for each place anew.
func (s *Session) exchange(ctx context.Context, t *turn, prompt func() plugin.Turn) (plugin.Answer, error) {
	from, _ := s.source()
	course := s.chain.Begin(s.at, failover.Terms{Reserve: t.meter.Reserve(), Deadline: t.meter.Deadline(), Fresh: from.ID == ""})
	t.heardIn = ""
	var setback error
	for drops, relinks := s.drops(), 0; ; drops = s.drops() {
		move, err := course.Next(time.Now(), setback)
		if err == nil {
			err = s.follow(ctx, t, move)
		}
		if err != nil {
			return plugin.Answer{}, err
		}
		if setback = nil; move.Wait > 0 {
			continue // another run may have met a limit meanwhile
		}
		s.locked(func() { t.spares = course.Spares() })
		answer, err := s.tryOrRenew(ctx, t, prompt())
		if err == nil || ctx.Err() != nil || t.meter.Halted() != nil {
			return answer, ending(ctx, t, err)
		}
		if t.advanced {
			course.Advanced()
		}
		if isHeld(err) { // the course finds that limit by itself
			continue
		}
		if setback = err; s.drops() > drops && relinks < maxRelinks { // which is no fault of the place's
			s.notice("the link was lost during the turn, which goes on once it is back")
			setback, relinks = nil, relinks+1
		}
	}
}

// ending prefers the reason for which hmz ended a try to what the CLI made of it.
func ending(ctx context.Context, t *turn, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), t.meter.Halted(), err)
}

func (s *Session) follow(ctx context.Context, t *turn, move failover.Move) error {
	if move.Notice != "" {
		notice := s.Event(event.Notice, move.Notice)
		notice.Failure, notice.Seconds = move.Limit, max(0, move.Wait.Seconds())
		s.run.Emit(notice)
	}
	if move.Place != s.at {
		s.disconnect()
		_ = s.settle(t, false) // of requests that outlasted their try, which has been judged
		s.keepConversation()
		s.settleAt(move.Place, s.past())
	}
	if move.Wait <= 0 {
		return nil
	}
	ctx, release := t.meter.GuardTime(ctx)
	defer release()
	select {
	case <-time.After(move.Wait):
		return nil
	case <-ctx.Done():
		if move.Limit != "" {
			return waitError{context.Cause(ctx)}
		}
		return context.Cause(ctx)
	}
}

// A waitError is what ended a turn as it waited for a limit to lift.
type waitError struct{ error }

func (e waitError) Unwrap() error { return e.error }

// EndedWaiting reports whether a turn ended as it waited for a limit to lift.
func EndedWaiting(err error) bool { return errors.As(err, new(waitError)) }

// try gives the prompt to the session's present place, under a watchdog.
func (s *Session) try(ctx context.Context, t *turn, prompt plugin.Turn) (plugin.Answer, error) {
	if err := s.checkGoal(prompt.Prompt); err != nil {
		return plugin.Answer{}, err
	}
	tryCtx, cut := context.WithCancelCause(ctx)
	defer cut(nil)
	dog := startWatchdog(silenceAllowed(s.agent.Adapter.Manifest), s.cpuTime, s.notice, cut)
	defer dog.stop()
	t.watchdog.Store(dog)
	s.locked(func() { t.cut, t.limit, t.faults = cut, nil, 0 })

	answer, err := s.converse(tryCtx, t, prompt)
	var limit error
	var seen activity
	s.locked(func() {
		limit, seen = t.limit, t.activity
		t.advanced = seen.worked || t.running.Output > 0
	})
	unkept := s.settle(t, err == nil)
	if unkept == nil && err == nil {
		unkept = s.checkGauged(t)
	}
	if unkept != nil && ctx.Err() == nil && t.meter.Halted() == nil {
		s.run.Abort(unkept)
		return plugin.Answer{}, unkept
	}
	// A CLI that was held back may call its last words an answer.
	if err == nil && !isHeld(context.Cause(tryCtx)) {
		return answer, nil
	}
	byItself := tryCtx.Err() == nil
	err = cmp.Or(context.Cause(tryCtx), limit, err) // these have the reset, which few CLIs pass on
	s.noteHeard(t, err, byItself || t.advanced || seen.requested || seen.admitted)
	return plugin.Answer{}, s.agent.withSignIn(err)
}

// noteHeard remembers a conversation that can go on without the prompt. Only after a
// server's refusal is it sure that the CLI has kept it.
func (s *Session) noteHeard(t *turn, err error, asked bool) {
	switch id := s.ID(); {
	case !s.agent.Adapter.Manifest.Can(plugin.CanContinue):
		t.heardIn = ""
	case asked && (quota.IsLimit(failure.KindOf(err)) || isRejected(err)):
		t.heardIn = id
	}
}

// withSignIn adds the command that mends a refusal, unless an account is in force, for which it would do nothing.
func (a Agent) withSignIn(err error) error {
	command := a.Adapter.Manifest.SignIn
	if failure.KindOf(err) != failure.Refused || command == "" || a.Account.Name != "" {
		return err
	}
	return fmt.Errorf("%w; if %s is not signed in, run: %s", err, a.Adapter.Name, command)
}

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
