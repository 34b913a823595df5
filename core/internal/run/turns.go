package run

import (
	"cmp"
	"context"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

func (w *world) turn(ctx context.Context, step effect.Step, in *callScope, e *effect.Turn) error {
	for _, limits := range append(in.limits(), e.Budget) {
		if err := w.prices.meterable(ctx, w.agentOf(e.Session.Role), limits); err != nil {
			return failure.New(failure.Unsupported, "%v", err)
		}
	}
	w.prices.tellFault(w.stream.note)
	env, err := w.envs.get(ctx, e.Session.Env, step.Grant)
	if err != nil {
		return err
	}
	session, err := w.session(e.Session, env, step.Call)
	if err != nil {
		return err
	}
	if e.Last {
		defer w.close(e.Session.ID)
	}
	defer w.steering.begin(ctx, e.Session.ID, session)()
	meter, stop := w.turnMeter(ctx, step.ID, in, e.Budget)
	defer stop()
	kit, err := w.kit(ctx, e.Kit)
	if err != nil {
		return err
	}
	hooked, hangUp := context.WithCancel(ctx)
	defer hangUp()
	saveDiff := w.diffs.watch(ctx, e.Session.ID, env)
	prompt, leave := w.desk.seat(ctx, e, session, env)
	booked := w.book(in)
	reply, err := session.Turn(ctx, agent.Request{
		Kit: kit, Callback: w.callback(hooked, e.Session.ID), Callers: w.around(step.ID),
		Prompt: prompt, Schema: e.Schema, Meter: meter, Call: w.recordOf(in), Transcript: w.transcriptOf(e.Session),
		Spending: booked.update, Late: booked.late,
		Numbered: func(number int) {
			booked.step = number
			w.stream.steps.number(step.ID, number)
		},
		Identified: func(c agent.Conversation) {
			_ = w.journal.Keep(step.ID, conversationKey(e.Session.ID), c) // the step's own record will fail too
		},
	})
	leave(len(reply.Closing) > 0 && ctx.Err() == nil)
	learnFolder(w.stream.masker, env)
	keepMet(w.journal, w.stream.masker)
	saveDiff(reply)
	err = cmp.Or(err, keepWork(ctx, env))
	e.Result = effect.TurnResult{Text: reply.Text, Value: reply.Value, Usage: reply.Usage}
	if e.Budget.Duration != nil {
		e.Result.Seconds = meter.Elapsed().Seconds()
	}
	if e.Budget.Quota != nil {
		e.Result.Quota = meter.Spent().Quota
	}
	booked.close(reply, err)
	if err == nil {
		w.transcribe(e)
	}
	w.announce(step.ID, reply.Closing...)
	return err
}

// turnMeter goes on from what the turn had spent when an earlier run was cut off in it.
func (w *world) turnMeter(ctx context.Context, step string, in *callScope, limits budget.Limits) (_ *budget.Meter, stop func()) {
	meter, key := budget.NewMeter(in.meter, "turn", limits), "spent:"+step
	if !limits.Any() {
		return meter, meter.Stop
	}
	var earlier budget.Spent
	w.journal.Kept(key, &earlier)
	// The step's own record will meet any failure to write.
	meter.CarryOver(earlier, func() { _ = w.journal.Keep(step, key, meter.Spent()) })
	return meter, func() {
		if meter.Stop(); ctx.Err() == nil {
			_ = w.journal.Keep(step, key, budget.Spent{}) // one that failed starts afresh
		}
	}
}

// recallTurn notes that a replayed session has a history to lose.
func (w *world) recallTurn(e *effect.Turn) {
	w.transcribe(e)
	s := e.Session
	var left agent.Conversation
	if _, known := w.answered.LoadOrStore(s.ID, true); !known && w.journal.Kept(conversationKey(s.ID), &left) {
		w.crew.Salvage(w.agentOf(s.Role), left)
	}
}

// transcriptOf returns a session's turns so far. A fork starts with its parent's.
func (w *world) transcriptOf(s effect.Session) agent.Transcript {
	w.mu.Lock()
	defer w.mu.Unlock()
	if own, begun := w.transcripts[s.ID]; begun {
		return own
	}
	return w.transcripts[s.Parent]
}

func (w *world) transcribe(e *effect.Turn) {
	if e.Last {
		return
	}
	transcript := w.transcriptOf(e.Session).With(e.Prompt, e.Result.Text)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.transcripts[e.Session.ID] = transcript
}
