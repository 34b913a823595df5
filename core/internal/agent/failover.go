package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// maxRelinks ends a turn that loses its link each time.
const maxRelinks = 10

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
