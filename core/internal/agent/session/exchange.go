package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const (
	// maxRelinks ends a turn that loses its link on every try.
	maxRelinks = 10
	// goOn stands in for a prompt that the conversation already holds.
	goOn = "Your work on the last request was cut short. Go on from where you stopped, and do not repeat what is done."
)

// An exchange gets one prompt answered. It makes the moves that package failover
// chooses: it tries the prompt, waits, or takes the session to another place.
type exchange struct {
	s *Session
	t *turn
	// heardIn is the id of a conversation that holds the prompt and the work on it, if a try was cut short there.
	heardIn  string
	advanced bool // the model answered at least once in the latest try
}

func runExchange(ctx context.Context, s *Session, t *turn, prompt wording) (plugin.Answer, error) {
	x := exchange{s: s, t: t}
	on := s.placement.Machine(s.env)
	from, _ := s.past().source()
	course := s.chain.Begin(s.at.Load().index, failover.Terms{Reserve: t.Meter.Reserve(), Deadline: t.Meter.Deadline(), Fresh: from.ID == ""})
	var setback error
	for relinks := 0; ; {
		drops := on.Drops()
		move, err := course.Next(time.Now(), setback)
		if err != nil {
			return plugin.Answer{}, err
		}
		if err := x.follow(ctx, move); err != nil {
			return plugin.Answer{}, err
		}
		setback = nil
		if move.Wait > 0 {
			continue // another run may have met a limit meanwhile
		}
		t.guard.setSpares(course.Spares())
		got, err := x.tryOrRenew(ctx, prompt(s.at.Load()))
		if err == nil {
			course.Served()
			return got, nil
		}
		// If hmz ended the try, its own reason is better than what the CLI made of it.
		if why := cmp.Or(context.Cause(ctx), t.Meter.Halted()); why != nil {
			return got, why
		}
		if x.advanced {
			course.Advanced()
		}
		switch {
		case isHeld(err): // the course finds that limit by itself
		case on.Drops() > drops && relinks < maxRelinks: // a lost link does not count against the place
			s.notice("the link was lost during the turn, which goes on once it is back")
			relinks++
		default:
			setback = err
		}
	}
}

// follow announces a move, takes the session to its place, and waits for as long as it says.
func (x *exchange) follow(ctx context.Context, move failover.Move) error {
	s := x.s
	if move.Notice != "" {
		notice := s.Event(event.Notice, move.Notice)
		notice.Failure = move.Limit
		notice.Seconds = max(0, move.Wait.Seconds())
		s.run.Emit(notice)
	}
	if move.Place != s.at.Load().index {
		s.disconnect()
		_, _ = x.t.guard.endTry() // the try has been judged already
		_ = x.settle(false)       // books the requests that outlasted their try, which has been judged already
		s.keepConversation()
		s.moveTo(s.places[move.Place], s.past().Past)
	}
	if move.Wait <= 0 {
		return nil
	}
	ctx, release := x.t.Meter.GuardTime(ctx)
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

// isRejected reports whether the server turned a request down for what was in it.
func isRejected(err error) bool {
	fault := failure.From(err)
	return fault != nil && fault.Kind == failure.Failed && fault.Status == http.StatusBadRequest
}

// tryOrRenew is try, but if the server rejects a conversation twice, it starts a new one from the
// transcript. If the server rejects that too, the old conversation was not the cause, and is kept.
func (x *exchange) tryOrRenew(ctx context.Context, prompt plugin.Turn) (plugin.Answer, error) {
	from, _ := x.s.past().source()
	got, err := x.try(ctx, prompt)
	if !isRejected(err) || from.ID == "" && !x.advanced {
		return got, err
	}
	got, err = x.try(ctx, prompt)
	if !isRejected(err) {
		return got, err
	}
	x.s.notice("the server keeps rejecting this conversation (" + err.Error() + "); starting a new one from a transcript")
	old := x.s.past()
	x.replaceConversation(history{needsTranscript: true})
	got, err = x.try(ctx, prompt)
	if isRejected(err) && !x.advanced {
		x.replaceConversation(old)
	}
	return got, err
}

func (x *exchange) replaceConversation(with history) {
	s := x.s
	s.disconnect()
	s.keepConversation()
	s.moveTo(s.at.Load(), with.Past)
	s.locked(func() { s.history.needsTranscript = with.needsTranscript })
}

// try gives the prompt to the session's present place, under a watchdog.
func (x *exchange) try(ctx context.Context, prompt plugin.Turn) (plugin.Answer, error) {
	s, t := x.s, x.t
	at := s.at.Load()
	if err := checkGoal(at, prompt.Prompt); err != nil {
		return plugin.Answer{}, err
	}
	tryCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cpuTime := func() time.Duration { return s.launched().CPUTime() }
	dog := startWatchdog(silenceAllowed(at.Adapter.Manifest), cpuTime, s.notice, cancel)
	defer dog.stop()
	t.watchdog.Store(dog)
	t.guard.beginTry(cancel)

	got, err := x.converse(tryCtx, prompt)
	seen, refusal := t.guard.endTry()
	x.advanced = seen.worked || t.ledger.thisTry().usage.Output > 0
	t.heard = t.heard || x.advanced
	unmetered := x.settle(err == nil)
	if unmetered == nil && err == nil {
		unmetered = x.checkQuotaKnown(at)
	}
	if unmetered != nil && ctx.Err() == nil && t.Meter.Halted() == nil {
		s.run.Abort(unmetered)
		return plugin.Answer{}, unmetered
	}
	// A CLI whose request hmz held back may present its last words as an answer.
	if err == nil && !isHeld(context.Cause(tryCtx)) {
		return got, nil
	}
	// The first two say when a limit lifts, which few CLIs pass on.
	err = cmp.Or(context.Cause(tryCtx), refusal, err)

	// Only after a refusal from the server is it certain that the CLI has saved the prompt.
	reachedServer := tryCtx.Err() == nil || x.advanced || seen.requested || seen.admitted
	if !at.can(plugin.CanContinue) {
		x.heardIn = ""
	} else if reachedServer && (quota.IsLimit(failure.KindOf(err)) || isRejected(err)) {
		x.heardIn = s.ID()
	}
	// The CLI's own command to sign in would do nothing for an account.
	if signIn := at.Adapter.Manifest.SignIn; failure.KindOf(err) == failure.Refused && signIn != "" && at.Account.Name == "" {
		err = fmt.Errorf("%w; if %s is not signed in, run: %s", err, at.Adapter.Name, signIn)
	}
	return plugin.Answer{}, err
}

func (x *exchange) settle(answered bool) error {
	return x.t.ledger.settle(pricer{x.s.shared.prices, x.s.at.Load().Agent}, answered)
}

// checkQuotaKnown fails if a budget depends on a report of quota that did not come with the answer.
func (x *exchange) checkQuotaKnown(at *place) error {
	payer := at.consumer.Payer
	lacksWeek := x.t.Meter.CapsQuota() && !x.s.shared.gauge.Knows(payer)
	if lacksWeek || x.t.Meter.Reserve() > 0 && len(payer.Reading(time.Now()).Windows) == 0 {
		return failure.New(failure.Unsupported, "role %s was answered with no report of a subscription's quota, so a quota or reserve budget cannot be kept; sign %s in to a subscription, or limit cost or duration instead", at.Role, payer)
	}
	return nil
}

// converse sends the prompt, led by the transcript if the CLI lacks the earlier turns.
func (x *exchange) converse(ctx context.Context, prompt plugin.Turn) (plugin.Answer, error) {
	s := x.s
	command := isGoal(prompt.Prompt) || isCompaction(s.at.Load(), prompt.Prompt) // nothing may come before its words, or replace them
	forgets := s.at.Load().Adapter.TextCommand() != nil
	switch {
	case command:
	case s.past().needsTranscript:
		prompt.Prompt = x.t.Transcript.before(prompt.Prompt)
	case forgets:
		prompt.Prompt = x.t.Transcript.recap(prompt.Prompt)
	}
	first := prompt
	if !command && x.heardIn != "" && x.heardIn == s.ID() {
		first.Prompt = goOn
	}
	got, err := x.send(ctx, first)
	if failure.KindOf(err) == failure.Lost && !s.past().Answered && s.ID() != "" {
		// The CLI died before it had saved anything, so starting afresh loses nothing.
		if s.past().Inherited {
			s.notice("the last conversation of this role is lost, so it starts afresh: " + err.Error())
		}
		s.disconnect()
		s.locked(func() { s.history.Own = archive.Conversation{} })
		got, err = x.send(ctx, prompt)
	}
	if err != nil {
		return got, err
	}
	before := s.past()
	s.locked(func() {
		s.history.Answered = true
		s.history.needsTranscript = before.needsTranscript && command
	})
	if before.needsTranscript && before.Own.ID != "" {
		x.t.Identified(before.Own) // host.Identify held this back
	}
	return got, nil
}

// send gives the CLI one prompt, on a new process if the last one is gone.
func (x *exchange) send(ctx context.Context, prompt plugin.Turn) (plugin.Answer, error) {
	s := x.s
	if err := s.connect(ctx); err != nil {
		return plugin.Answer{}, err
	}
	if err := s.cli.Settle(ctx); err != nil {
		return plugin.Answer{}, err
	}
	prompt.Prompt += s.cli.SkillList
	got, err := s.wire.Turn(ctx, prompt)
	// CLIs answer their own commands, and prompts that their hooks block, without asking a model.
	at := s.at.Load()
	if err == nil && !mayHaveAsked(at.Adapter.Manifest, at.Gated(), x.t.guard.activity(), x.t.ledger.thisTry().reported) {
		err = failure.Unasked(at.Adapter.Name, got.Text)
	}
	if err == nil {
		s.cli.SkillList = ""
	}
	unsent := s.cli.SendEdits(ctx)
	return got, cmp.Or(err, unsent)
}

// mayHaveAsked is false only where hmz would have seen a request to a model, had there been one.
// Tokens, reasoning, a tool call and a request through the gateway are signs of one. With none of these, a turn fails if it
// goes through the gateway, or if its CLI reports tokens and sent no message either. So an empty answer passes if it was
// counted.
func mayHaveAsked(manifest plugin.Manifest, gated bool, seen activity, reported []plugin.Usage) bool {
	hasTokens := slices.ContainsFunc(reported, func(u plugin.Usage) bool { return u.Tokens() > 0 })
	switch {
	case manifest.Modelless, hasTokens, seen.requested, seen.worked:
		return true
	case gated:
		return false
	case manifest.Can(plugin.CanCount):
		// Some model servers count nothing. Only the adapter can tell their words from the CLI's.
		return seen.spoke
	}
	return true
}
