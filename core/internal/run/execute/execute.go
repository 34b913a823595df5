// Package execute carries out a [plan.Plan]. [Run] opens the environments, the epic and the
// journal, runs the flow against an executor of its effects, and closes them all again.
package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/calls"
	"hmz.local/core/internal/run/control"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/self/crash"
	"hmz.local/sdk/plugin/failure"
)

// Run runs the plan's flow and returns the Ended event, which the request's sink has
// had too. By then no process of the run is left. Ending ctx stops the run.
func Run(ctx context.Context, p *plan.Plan) event.Event {
	ctx, abort := abortable(ctx)
	defer abort(nil)
	meter := budget.NewMeter(nil, "run", p.Budget)
	stopping, release := meter.GuardTurn(ctx)
	defer release()
	server := new(live.Server)
	events := stream.New(stream.Config{Masker: p.Masker, Sink: p.Request.Sink, Abort: abort, Stopping: stopping.Done(), Changed: server.Wake})
	endedBy := func(value json.RawMessage, err error) event.Event {
		return events.MaskEvent(endedEvent(value, err, meter.Raised(err), endsOnBudget(p.Flow)))
	}

	// Open what can still refuse the run.
	adapters := warmAdapters(ctx, p.Agents)
	table, err := envs.Open(ctx, p, events)
	p = table.Plan()
	var store storage
	if err == nil {
		store, err = createStorage(ctx, p, events, server)
	}
	if err != nil {
		_ = table.Release(ctx, false) // the first error is the one to tell
		table.Wait()
		adapters.Close()
		server.Close()
		ended := endedBy(nil, err)
		ended.Ending.How = event.HowRefused
		events.ShowLast(ended)
		return ended
	}

	// Build the parts that the executor and the front ends share.
	events.RecordIn(store.epic)
	stopTiming := events.StartTiming(p.Request.Profile)
	table.Local.Held = store.epic.Held()
	p.Sources.KeepIn(store.journal)
	items := openBoard(p, events)
	parts := control.Parts{
		Board: items,
		Plan:  p, Stream: events, Envs: table, Calls: calls.NewTracker(meter, events, store.journal), Activity: control.NewActivity(events),
		Questions: control.NewQuestions(events, p.Request), Steering: control.NewSteering(p.Agents, events, store.journal, items),
	}
	prices := &pricing{Prices: p.Prices, note: events.Note}
	agents := newAgentsView(parts)
	parts.Pool = session.NewPool(agents, adapters, store.epic.Dir(), p.Previous().Dirs(), prices, store.sealer)
	effects := newExecutor(parts, agents, store.journal, prices)
	carried := meter.Elapsed() // by the runs that this one resumes
	tellPlan(p, events, table.Fencer, store.socketNote)
	branch := &runBranch{plan: p, stream: events, record: store.epic}
	branch.announce()

	// Let front ends in, and run the flow.
	stopKeepingTime := parts.Calls.KeepTime(p.Budget)
	letSleep := keepAwake(p.Epic)
	defer letSleep()
	host := control.NewHost(ctx, parts)
	server.Serve(host)
	if p.Request.Began != nil {
		p.Request.Began(store.epic.Dir())
	}
	awaitStart(ctx, parts, meter)
	branch.open(ctx, table)
	lastCheckpoint := sync.OnceFunc(firstCheckpoint(ctx, p, events, &table.Local.Fences.Sweeper))
	tellIfDestroyed := watchRepository(p, events.Note)
	value, err := runFlow(ctx, p, items, parts.Steering.Follow(store.journal.Queue(effect.Concurrently(ctx, effects), effects)), events.Note)

	// End the processes, and settle how the run has ended.
	host.Close()
	meter.Stop()
	parts.Pool.Close()
	var closing sync.WaitGroup
	closing.Go(adapters.Close) // while the record is synced
	closing.Go(effects.files.diffs.trackers.Close)
	items.Finish()
	stopKeepingTime()
	_ = store.journal.Close() // every step has been synced already
	if cause := context.Cause(ctx); err == nil && failure.KindOf(cause) == failure.Storage {
		err = cause // the flow has returned, but its record is not whole
	}
	if allFailed := parts.Calls.AllFailed(); allFailed != nil && endsOnBudget(p.Flow) && meter.Raised(err) {
		err = allFailed // or the budget stop would pass for success
	}
	ended := endedBy(value, err)
	if p.Branch != nil {
		lastCheckpoint() // before the copy takes in what the user has committed meanwhile
	}
	if unclosed := branch.close(ctx, ended.Ending.Success); unclosed != nil && ended.Ending.Success {
		ended = endedBy(value, unclosed)
		ended.Ending.Halted = true // a resume replays the flow, and tries again
	}
	ended.Usage = parts.Calls.Total()
	ended.Seconds = (meter.Elapsed() - carried).Seconds()

	// Give the environments back, finish the record, and tell everybody.
	effects.files.landing.holds.Release()
	table.Close(ctx, ended.Ending.How == event.HowDone)
	if fence.Within(fence.Resolved(os.TempDir()), p.Request.Workspace) {
		table.Wait() // or the checkpoint would have a part of the scratch folder
	}
	lastCheckpoint()
	parts.Calls.Abandon(ended.Ending.How, ended.Ending.Reason)
	branch.deliver(ctx, ended)
	tellIfDestroyed(ended.Ending)
	ended.Text = ended.Ending.Reason
	host.PhoneEnded(ended)
	stopTiming()
	if err := store.epic.End(ended); err != nil && ended.Ending.Kind != failure.Storage {
		unrecorded := endedBy(value, err)
		ended.Text = unrecorded.Text
		ended.Ending = unrecorded.Ending
	}
	closing.Wait()
	table.Wait()
	offerReport(p.Agents, ended.Ending.Kind)
	if p.Request.Ended != nil {
		p.Request.Ended(ended)
	}
	host.NotifyEnded(ended)
	server.Close()
	events.ShowLast(ended)
	return ended
}

// abortable returns a context whose cause, whoever ends it, has a failure kind and is
// one that no attempt() in a flow can catch.
func abortable(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	abort := func(err error) {
		if _, typed := errors.AsType[*failure.Error](err); !typed {
			err = failure.New(failure.Stopped, "%v", err)
		}
		cancel(effect.Fatal(err))
	}
	if parent.Err() != nil {
		abort(context.Cause(parent))
	}
	detach := context.AfterFunc(parent, func() { abort(context.Cause(parent)) })
	return ctx, func(err error) {
		detach()
		abort(err)
	}
}

// warmAdapters starts the adapters of the roles, but not those of their fallbacks.
func warmAdapters(ctx context.Context, agents plan.Agents) *adapter.Pool {
	var listings []adapter.Listing
	for _, a := range agents {
		listings = append(listings, a.Adapter)
	}
	pool := new(adapter.Pool)
	pool.Warm(ctx, listings)
	return pool
}

// storage is where a run is recorded.
type storage struct {
	epic       *epic.Writer
	journal    *journal.Journal
	sealer     *secret.Sealer
	socketNote string // why the run has no socket, or ""
}

// createStorage makes the run's socket, and then its epic and journal or neither.
func createStorage(ctx context.Context, p *plan.Plan, events *stream.Stream, server *live.Server) (s storage, err error) {
	began := p.Began()
	events.MaskBegan(&began, p.ParamsTyped)
	if began.Socket, began.Ticket, err = server.Listen(p.Epic); err != nil {
		s.socketNote = fmt.Sprintf("this run can be read but not directed, since it has no socket: %v; set TMPDIR to a local folder", err)
	}
	var history *journal.History
	if p.Previous() != nil {
		taken, held, err := p.Previous().TakeOver(ctx)
		if err != nil {
			return s, err
		}
		defer held.Close()
		if p.Earlier != nil {
			history = taken
		}
	}
	if s.epic, err = epic.Create(p.Epic, began); err != nil {
		return s, err
	}
	s.sealer = secret.NewSealer(p.Masker)
	if s.journal, err = journal.Create(s.epic.Dir(), p.Origin(), history, s.sealer); err != nil {
		s.epic.Discard()
	}
	return s, epic.StorageError(err)
}

// runFlow runs the plan's flow, and lets through to queue only the steps that the flow has declared
// and the user has allowed. Afterwards it tells of each param that a resume changed to no effect.
func runFlow(ctx context.Context, p *plan.Plan, items *board.Tracker, queue effect.Queue, note func(string)) (json.RawMessage, error) {
	permitted := permit.NewQueue(queue, &p.Flow.Flow, p.Allowed)
	input := p.Input(ctx, note)
	input.Find = input.Find.Then(permitted.Declare)
	input.Board = items
	input.Declared = permitted.Declare
	unread := slices.Clone(p.Replay.Changed)
	if p.Earlier != nil {
		input.Recall = func(use effect.ParamRead) json.RawMessage {
			old := p.Replay.Recall(use)
			if old == nil {
				unread = slices.DeleteFunc(unread, func(name string) bool { return name == use.Param })
			}
			return old
		}
	}
	value, err := p.Flow.Run(ctx, input, permitted)
	if err == nil {
		items.DropUnused()
	}
	if ctx.Err() == nil {
		for _, name := range unread {
			note(fmt.Sprintf("the flow has not read param %s again, so its new value has had no effect yet", name))
		}
	}
	return value, err
}

// endsOnBudget reports whether a spent budget is a good end for f. A flow that restarts has the error as an
// exception of its own language, and lets it through when it has nothing left to do.
func endsOnBudget(f *interp.Flow) bool { return f.Endless || f.Restarts() }

// endedEvent says how a run ended. overBudget is whether err is the run's own budget being spent.
func endedEvent(value json.RawMessage, err error, overBudget, endless bool) event.Event {
	ending := &event.Ending{How: event.HowDone, Value: value, Success: err == nil}
	if flat := failure.From(err); flat != nil {
		ending.How = event.HowFailed
		ending.Reason, ending.Kind = flat.Message, flat.Kind
		switch flowErr, fromFlow := errors.AsType[*interp.Error](err); {
		case overBudget && fromFlow && flowErr.Unfinished:
			ending.How = event.HowStopped
			ending.Reason = flowErr.Error()
		case overBudget:
			ending.How = event.HowStopped
			ending.Success = endless
		case flat.Kind == failure.Stopped && effect.IsFatal(err):
			ending.How = event.HowStopped
		case fromFlow:
			ending.Trace = flowErr.Trace
			ending.Value = flowErr.Value
			ending.Halted = flowErr.Halted
		}
	}
	return event.Event{At: time.Now(), Kind: event.Ended, Text: ending.Reason, Ending: ending}
}

// offerReport tells package crash how the run ended. That decides whether a report is sent.
func offerReport(agents plan.Agents, kind failure.Kind) {
	var adapters []crash.Adapter
	for _, a := range agents {
		adapters = append(adapters, crash.Adapter{Name: a.Adapter.Manifest.Name, Version: a.Adapter.Manifest.Version})
	}
	crash.RunEnded(kind, adapters)
}
