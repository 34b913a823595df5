package execute

import (
	"context"
	"time"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/calls"
	"hmz.local/core/internal/run/control"
	"hmz.local/sdk/plugin/failure"
)

// An executor carries out a flow's effects. It does what every step needs, and hands each
// to the part that knows its kind. It is the journal's observer too.
type executor struct {
	control.Parts
	sessions *sessions
	turns    *turns
	files    *files
	forge    *forger
	states   *states
}

func newExecutor(run control.Parts, agents *agentsView, log *journal.Journal, prices *pricing) *executor {
	diffs := &diffs{wanted: run.Plan.Settings.Diffs, stream: run.Stream, board: run.Board, looking: make(chan struct{}, mostLooks)}
	sessions := &sessions{
		agents: run.Plan.Agents, pool: run.Pool, envs: run.Envs, journal: log,
		open: map[string]openSession{}, transcripts: map[string]session.Transcript{}, answered: map[string]bool{},
		closed: func(id string) {
			run.Steering.Closed(id)
			diffs.forget(id)
		},
	}
	maySign := run.Plan.Flow.AllowsSigning(run.Plan.Allowed)
	landing := &lander{plan: run.Plan, stream: run.Stream, envs: run.Envs, maySign: maySign, recalled: map[effect.Env]grant.Grant{}}
	return &executor{
		Parts: run, sessions: sessions, states: newStates(log, run.Plan.Earlier != nil),
		files: &files{plan: run.Plan, stream: run.Stream, envs: run.Envs, journal: log, landing: landing, diffs: diffs},
		forge: &forger{plan: run.Plan, stream: run.Stream, envs: run.Envs},
		turns: &turns{
			plan: run.Plan, stream: run.Stream, envs: run.Envs, calls: run.Calls, steering: run.Steering, board: run.Board, agents: agents,
			journal: log, sessions: sessions, prices: prices, diffs: diffs, wishes: &wishes{plan: run.Plan, note: run.Stream.Note},
		},
	}
}

// Do carries out one live step.
func (x *executor) Do(ctx context.Context, step effect.Step) error {
	call := x.Calls.Get(step.Call)
	x.Calls.Record(call)
	if listen, ok := step.Effect.(*effect.Listen); ok { // waiting for a hook is no work, and ends with its turn
		return x.turns.hooks.listen(ctx, step.ID, listen)
	}
	if _, ok := step.Effect.(*effect.Deadline); ok { // nor is this
		return call.AwaitDeadline(ctx)
	}
	if err := x.files.landing.holdRecalled(ctx); err != nil {
		return effect.Fatal(err)
	}
	x.Board.Touch(step.Item)
	defer x.Activity.Track(step, call.Flow)()
	defer call.Meter.Work()()
	logEnd := x.logStep(step)
	err := x.dispatch(ctx, step, call)
	logEnd(err)
	switch {
	case err == nil:
		x.Envs.FollowCommits(step)
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure.KindOf(err) == failure.Storage:
		return effect.Fatal(err)
	}
	if ending := call.EndOnBudget(err); ending != nil {
		return ending
	}
	return failure.From(err)
}

// Recalled rebuilds what a replayed step had set up.
func (x *executor) Recalled(step effect.Step) {
	x.Envs.Recall(step)
	switch e := step.Effect.(type) {
	case *effect.Turn:
		x.sessions.recall(e)
		x.Calls.Recall(e)
	case *effect.Branch:
		x.files.landing.recall(step, e)
	case *effect.Enter:
		x.Calls.Enter(step, e)
	case *effect.Leave:
		x.Calls.Close(x.Calls.Get(step.Call))
	}
}

// Settled is told once the journal has a live step, or never will.
func (x *executor) Settled(step effect.Step) { x.turns.showResult(step.ID) }

// Unrecorded turns a failure to write the journal into the error that ends the run.
func (*executor) Unrecorded(err error) error { return epic.StorageError(err) }

// logStep writes the start of a step to the step log, and returns what writes its end.
func (x *executor) logStep(step effect.Step) (logEnd func(error)) {
	start := epic.Step{ID: step.ID, Op: step.Effect.Op(), Where: step.Where, Via: step.Via, Item: step.Item}
	switch e := step.Effect.(type) {
	case *effect.Print, *effect.Now, *effect.UsageQuery, *effect.Quota, *effect.Halt, *effect.Enter,
		*effect.LiveUsage, *effect.Away, *effect.LoadState, *effect.SetState, *effect.KeepSession, *effect.FindSession:
		return func(error) {} // these take no time, and a call is logged when its record begins
	case *effect.Leave:
		end := epic.Step{ID: step.Call, Via: step.Via, Ended: true}
		if e.How != event.HowDone {
			end.Error = string(e.How)
		}
		return func(error) { x.Stream.LogStep(end) }
	case *effect.Turn:
		start.About = e.Session.Role
	case *effect.Exec: // its events have the command
	default:
		start.About = control.Describe(e)
	}
	x.Stream.LogStep(start)
	return func(err error) {
		x.Stream.LogStep(epic.Step{ID: step.ID, Ended: true, Error: string(failure.KindOf(err))})
	}
}

// dispatch itself handles the effects that are allowed past a call's deadline, so that
// a flow can finish with the answer of the turn that ran over it.
func (x *executor) dispatch(ctx context.Context, step effect.Step, call *calls.Call) error {
	switch e := step.Effect.(type) {
	case *effect.Turn:
		return x.turns.take(ctx, step, call, e)
	case *effect.Steer:
		return x.Steering.Steer(ctx, step.ID, e)
	case *effect.Close:
		x.sessions.close(e.Session)
	case *effect.Print:
		x.Stream.Emit(event.Event{At: time.Now(), Kind: event.Printed, Text: e.Text, Item: step.Item, Housekeeping: step.Housekeeping})
	case *effect.Leave:
		x.sessions.closeWhere(func(s openSession) bool { return s.call == step.Call })
		if e.How == event.HowDone {
			x.Envs.Returned(ctx, step.Call)
		}
		x.Calls.Close(call)
		return x.Stream.Returned(x.Calls.Record(call), e.How, e.Reason)
	case *effect.Halt:
		return failure.New(failure.Failed, "%s", e.Message)
	case *effect.Now:
		e.Result = time.Now()
	case *effect.Quota:
		e.Result = headroomOf(x.Plan.Agents.Of(e.Role))
	case *effect.UsageQuery:
		e.Result = effect.UsageResult{Usage: call.Usage(), Seconds: call.Meter.Elapsed().Seconds()}
	case *effect.LiveUsage:
		e.Result = x.Calls.LiveUsage(call, e.Sessions)
	case *effect.Away:
		e.Result = x.Questions.Away()
	case *effect.LoadState:
		return x.states.load(e)
	case *effect.SetState:
		return x.states.set(e)
	case *effect.KeepSession:
		return x.sessions.keep(e)
	case *effect.FindSession:
		return x.sessions.findKept(e)
	default:
		return x.dispatchInTime(ctx, step, call)
	}
	return nil
}

// dispatchInTime handles the effects that a call's deadline refuses or cuts short.
func (x *executor) dispatchInTime(ctx context.Context, step effect.Step, call *calls.Call) error {
	if !step.Closing { // whoever runs the flow limits the time for those
		var release func()
		ctx, release = call.Meter.GuardTime(ctx)
		defer release()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if env, ok := effect.EnvOf(step.Effect); ok {
		return x.files.do(ctx, step, env)
	}
	switch e := step.Effect.(type) {
	case *effect.Enter:
		x.Calls.Record(x.Calls.Enter(step, e))
		return nil
	case *effect.Remove:
		return x.Envs.Remove(ctx, e.Env, e.Discard, func(leaving machine.Machine) {
			x.sessions.closeWhere(func(s openSession) bool { return s.on == leaving })
		})
	case effect.Forge:
		return x.forge.do(ctx, step, e)
	case *effect.Ask:
		return x.ask(ctx, step.Item, call, e)
	case *effect.Sleep:
		select {
		case <-time.After(e.For):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return failure.New(failure.Unsupported, "no world carries out %s", step.Effect.Op())
}

func (x *executor) ask(ctx context.Context, item string, call *calls.Call, e *effect.Ask) error {
	if e.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, e.Timeout, failure.New(failure.Timeout, "nobody answered within %s", e.Timeout))
		defer cancel()
	}
	defer call.Meter.Pause()()
	defer x.Board.Wait(item)()
	answer, away, err := x.Questions.Put(ctx, event.Event{At: time.Now(), Kind: event.Asks, Text: e.Shown(), Item: item}, e.Options)
	e.Result = effect.AskResult{Text: answer, Away: away}
	return err
}

// headroomOf says how much quota each of a role's accounts has left. It leaves out those of which nothing is known.
func headroomOf(lineup launch.Lineup) (all []effect.Headroom) {
	now := time.Now()
	for _, account := range lineup.Chain.Consumers {
		if left, known := account.Headroom(now); known {
			reading := account.Reading(now)
			all = append(all, effect.Headroom{
				Account: account.String(), Model: account.Model, Headroom: left, Windows: reading.Windows, Age: reading.Age(now).Seconds(),
			})
		}
	}
	return all
}
