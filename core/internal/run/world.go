package run

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// A world carries out a flow's effects for real.
type world struct {
	stream *stream
	people *people
	meter  *budget.Meter
	agents []agent.Lineup
	prices *prices
	crew   *agent.Crew
	envs   *envTable

	journal *journal.Journal
	lineage string // the first epic of a chain of resumes
	rewound bool   // some finished effects are done again

	tally    tally        // of this epic alone
	bookings atomic.Int64 // the last ID that was given

	steering *steering
	desk     *desk
	board    switchboard
	diffs    diffs
	branches branches
	skills   func(context.Context, effect.Skills) ([]*skill.Skill, error)
	private  *private
	envFiles []string
	trees    []string
	answered sync.Map // the sessions with a replayed answer

	mu            sync.Mutex
	sessions      map[string]openSession
	transcripts   map[string]agent.Transcript // by session
	scopes        map[string]*callScope
	announcements map[string][]event.Event // by step
}

// Do implements effect.World.
func (w *world) Do(ctx context.Context, step effect.Step) error {
	in := w.scope(step.Call)
	w.recordOf(in)
	if listen, ok := step.Effect.(*effect.Listen); ok { // which is no work, and ends with its turn
		return w.board.listen(ctx, step.ID, listen)
	}
	if err := w.branches.holdRecalled(ctx, w.envs); err != nil {
		return effect.Fatal(err)
	}
	defer w.desk.track(step, in)()
	defer in.meter.Work()()
	err := w.timed(step, func() error { return w.dispatch(ctx, step, in) })
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure.KindOf(err) == failure.Storage:
		return effect.Fatal(err)
	}
	return cmp.Or(in.markBudget(err), error(failure.From(err)))
}

// Recalled rebuilds what a replayed step had set up.
func (w *world) Recalled(step effect.Step) {
	w.recallEnvs(step)
	switch e := step.Effect.(type) {
	case *effect.Turn:
		w.recallTurn(e)
	case *effect.Enter:
		w.openScope(step.ID, w.scope(step.Call), e)
	case *effect.Leave:
		w.closeScope(w.scope(step.Call))
	}
}

// announce holds events back until the journal has the step, so that nobody
// sees a result that a crash could lose.
func (w *world) announce(step string, events ...event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.announcements[step] = events
}

// Settled implements journal.Observer.
func (w *world) Settled(step effect.Step) {
	w.mu.Lock()
	events := w.announcements[step.ID]
	delete(w.announcements, step.ID)
	w.mu.Unlock()
	if len(events) > 0 {
		w.stream.Emit(events...)
	}
}

// Unrecorded implements journal.Observer.
func (*world) Unrecorded(err error) error { return epic.StorageError(err) }

func (w *world) dispatch(ctx context.Context, step effect.Step, in *callScope) error {
	// These are allowed past the deadline, so that a flow can finish with the
	// answer of the turn that ran over it.
	switch e := step.Effect.(type) {
	case *effect.Turn:
		return w.turn(ctx, step, in, e)
	case *effect.Steer:
		return w.steering.steer(ctx, step.ID, e.Text)
	case *effect.Close:
		w.close(e.Session)
	case *effect.Print:
		w.stream.Emit(event.Event{At: time.Now(), Kind: event.Printed, Text: e.Text})
	case *effect.Leave:
		return w.leave(ctx, in, e)
	case *effect.Halt:
		return failure.New(failure.Failed, "%s", e.Message)
	case *effect.Now:
		e.Result = time.Now()
	case *effect.Quota:
		e.Result = headroomOf(w.agentOf(e.Role))
	case *effect.Usage:
		e.Result = effect.UsageResult{Usage: *in.tally.spent(), Seconds: in.meter.Elapsed().Seconds()}
	default:
		ctx, release := in.meter.GuardTime(ctx)
		defer release()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return w.dispatchInTime(ctx, step, in)
	}
	return nil
}

func (w *world) dispatchInTime(ctx context.Context, step effect.Step, in *callScope) error {
	if env, ok := effect.EnvOf(step.Effect); ok {
		return w.inEnvironment(ctx, step, env)
	}
	switch e := step.Effect.(type) {
	case *effect.Enter:
		w.recordOf(w.openScope(step.ID, in, e))
	case *effect.Remove:
		in := w.envs.place(e.Env).in
		if own := in.outpost(); own != nil {
			w.closeSessions(func(s openSession) bool { return s.on == own })
		}
		return w.envs.remove(ctx, in, w.removal(e.Discard))
	case *effect.Ask:
		return w.ask(ctx, in, e)
	case *effect.Sleep:
		return sleep(ctx, e.For)
	default:
		return failure.New(failure.Unsupported, "no world carries out %s", e.Op())
	}
	return nil
}

func (w *world) ask(ctx context.Context, in *callScope, e *effect.Ask) error {
	if e.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, e.Timeout, failure.New(failure.Timeout, "nobody answered within %s", e.Timeout))
		defer cancel()
	}
	defer in.meter.Pause()()
	answer, away, err := w.people.put(ctx, event.Event{At: time.Now(), Kind: event.Asks, Text: e.Text}, e.Options)
	e.Result = effect.AskResult{Text: answer, Away: away}
	return err
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
