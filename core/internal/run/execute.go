package run

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// Execute runs the flow and returns the Ended event, which the sink has had
// too. By then no process of the run is left. Ending ctx stops the run.
func (r *Run) Execute(ctx context.Context) event.Event {
	ctx, abort := abortable(ctx)
	defer abort(nil)

	meter := budget.NewMeter(nil, "run", r.budget)
	stopping, release := meter.GuardTurn(ctx)
	defer release()
	stream := &stream{masker: r.masker, sink: r.request.Sink, abort: abort, stopping: stopping.Done()}

	adapters := r.warmAdapters(ctx)
	envs, err := r.openEnvs(ctx, stream)
	sealer := secret.NewSealer(r.masker)
	var record *epic.Writer
	var log *journal.Journal
	if err == nil {
		record, log, err = r.begin(ctx, stream, sealer)
	}
	if err != nil {
		_ = envs.close(ctx, false) // the first error is the one to tell
		adapters.Close()
		stream.server.Close()
		ended := stream.shown(r.ended(nil, err, meter))
		ended.Ending.How = event.HowRefused
		stream.show(ended)
		return ended
	}
	stream.recordIn(record)
	stopTiming := r.startTiming(stream)
	envs.local.Held = record.Held()
	r.sources.keepIn(ctx, log)
	people := newPeople(stream, r.request)
	w := &world{
		stream: stream, people: people, meter: meter, agents: r.agents, prices: r.prices,
		crew:    agent.NewCrew(crewRun{stream, people}, adapters, record.Dir(), r.earlierEpics(), r.prices, sealer),
		envs:    envs,
		journal: log, lineage: r.lineage, rewound: r.rewound, private: &r.private, trees: r.trees(), envFiles: r.envFiles, skills: r.skillsFor,
		sessions: map[string]openSession{}, transcripts: map[string]agent.Transcript{},
		scopes: map[string]*callScope{}, announcements: map[string][]event.Event{},
	}
	w.diffs.stream = stream
	w.diffs.wanted = r.user.Diffs
	w.branches.maySign = r.flow.AllowsSigning(r.allowed)
	w.openScope("", nil, nil)
	carried := meter.Elapsed()
	r.private.tell = stream.note
	r.prices.note = stream.note
	for _, note := range r.notes {
		stream.note(note)
	}
	r.tellWhoPays(stream)
	r.tellQuota(stream)
	for _, gap := range r.gaps {
		envs.site.Tell(machine.Notice{Text: gap, Gap: true})
	}

	stopKeepingTime := w.keepTime(r.budget)
	w.steering = newSteering(log.Queue(effect.Concurrently(ctx, w), w))
	desk := r.openDesk(ctx, w)
	keepEnd := r.keepWorkspace(ctx, stream, &envs.local.Site.Sweeper)
	value, err := r.flow.Run(ctx, r.input(ctx), w.steering)
	if r.mends != nil && ctx.Err() == nil {
		r.mends.warn(stream.note)
	}
	desk.close()
	meter.Stop()
	w.crew.Close()
	var closing sync.WaitGroup
	closing.Go(adapters.Close) // while the record is synced
	stopKeepingTime()
	_ = log.Close() // every step has been synced already
	if cause := context.Cause(ctx); err == nil && failure.KindOf(cause) == failure.Storage {
		err = cause // the flow has returned, but its record is not whole
	}
	if fruitless := w.tally.fruitless(); fruitless != nil && r.flow.Endless && meter.Raised(err) {
		err = fruitless // or the budget stop would pass for success
	}

	ended := stream.shown(r.ended(value, err, meter))
	ended.Usage, ended.Seconds = w.tally.spent(), (meter.Elapsed() - carried).Seconds()
	w.branches.release()
	w.closeEnvs(ctx, ended.Ending.How)
	keepEnd()
	w.abandonCalls(ended.Ending.How, ended.Ending.Reason)
	stopTiming()
	if err := record.End(ended); err != nil && ended.Ending.Kind != failure.Storage {
		unrecorded := stream.shown(r.ended(value, err, meter))
		ended.Text, ended.Ending = unrecorded.Text, unrecorded.Ending
	}
	closing.Wait()
	r.report(ended.Ending.Kind)
	desk.ended(ended)
	stream.show(ended)
	return ended
}

// warmAdapters starts those of the roles, and none of a fallback.
func (r *Run) warmAdapters(ctx context.Context) *adapter.Pool {
	var listings []adapter.Listing
	for _, a := range r.agents {
		listings = append(listings, a.Adapter)
	}
	pool := new(adapter.Pool)
	pool.Warm(ctx, listings)
	return pool
}

// begin makes the epic and its journal, or neither.
func (r *Run) begin(ctx context.Context, stream *stream, sealer *secret.Sealer) (*epic.Writer, *journal.Journal, error) {
	began := r.shownBegan(r.began())
	began.Socket, began.Ticket = r.listen(&stream.server)
	var history *journal.History
	if r.earlier != nil {
		held, _, err := claim(ctx, r.earlier.Summary)
		if err != nil {
			return nil, nil, err
		}
		defer held.Close() // by then the new epic says that it has picked this one up
		began.PickedUp, history, r.earlier.history = r.earlier.Name, r.earlier.history, nil
	}
	record, err := epic.Create(r.name, began)
	if err != nil {
		return nil, nil, err
	}
	log, err := journal.Create(record.Dir(), r.origin(), history, sealer)
	if err != nil {
		record.Discard()
	}
	return record, log, epic.StorageError(err)
}

// abortable returns a context whose cause, whoever ends it, has a kind and is
// one that no attempt() catches.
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

func (r *Run) ended(value json.RawMessage, err error, meter *budget.Meter) event.Event {
	ending := &event.Ending{How: event.HowDone, Value: value, Success: err == nil}
	if flat := failure.From(err); flat != nil {
		ending.How, ending.Reason, ending.Kind = event.HowFailed, flat.Message, flat.Kind
		switch flowErr, fromFlow := errors.AsType[*flow.Error](err); {
		case meter.Raised(err):
			ending.How, ending.Success = event.HowStopped, r.flow.Endless
			if fromFlow && flowErr.Unfinished {
				ending.Reason = flowErr.Error()
				ending.Success = false
			}
		case flat.Kind == failure.Stopped && effect.IsFatal(err):
			ending.How = event.HowStopped
		case fromFlow:
			ending.Trace, ending.Value = flowErr.Trace, flowErr.Value
			ending.Halted = flowErr.Halted
		}
	}
	return event.Event{At: time.Now(), Kind: event.Ended, Text: ending.Reason, Ending: ending}
}

// crewRun is the run as its agents see it.
type crewRun struct {
	*stream
	*people
}
