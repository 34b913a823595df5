package journal

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// An Observer follows a journaled run, on the flow's goroutine.
type Observer interface {
	// Recalled is called for each replayed step that had succeeded.
	Recalled(step effect.Step)
	// Settled is called for each live step, once it has been recorded or is known never to be.
	Settled(step effect.Step)
	// Unrecorded turns a failure to write into the error that ends the run.
	Unrecorded(err error) error
}

// waitingSteps holds the steps that a flow has started and not yet got back.
type waitingSteps struct {
	pending map[string]*pending
	started int
}

type pending struct {
	effect.Step
	order       int
	digest      string
	interrupted error
	running     bool // the live queue has it
}

func (b *waitingSteps) Start(step effect.Step) {
	b.started++
	b.pending[step.ID] = &pending{Step: step, order: b.started, digest: digest(step.Effect)}
}

func (b *waitingSteps) Interrupt(id string, cause error) { b.pending[id].interrupted = cause }

func (b *waitingSteps) inOrder() []*pending {
	return slices.SortedFunc(maps.Values(b.pending), func(x, y *pending) int { return cmp.Compare(x.order, y.order) })
}

// Queue returns a queue that first replays the steps that the journal began
// with, and then passes steps on to live and records them.
func (j *Journal) Queue(live effect.Queue, observer Observer) effect.Queue {
	q := &queue{
		waitingSteps: waitingSteps{pending: map[string]*pending{}}, journal: j, live: live, observer: observer,
		left: j.past.len, spares: j.spares, isLive: j.past.len == 0,
	}
	q.past, j.endReplay = iter.Pull(j.past.all())
	return q
}

type queue struct {
	waitingSteps
	journal  *Journal
	past     func() (record, bool)
	left     int               // how many steps are still to be replayed
	spares   map[string]record // by ID, without their results
	live     effect.Queue
	observer Observer

	isLive       bool
	neverStarted []*pending // steps that were interrupted during the replay, and so need not start
	spared       []*pending // steps that a spare answers
}

func (q *queue) Start(step effect.Step) {
	q.waitingSteps.Start(step)
	if q.isLive {
		q.startLive(q.pending[step.ID])
	}
}

func (q *queue) startLive(p *pending) {
	if spare, kept := q.spares[p.ID]; kept && spare.Digest == p.digest {
		q.spared = append(q.spared, p)
		return
	}
	p.running = true
	q.live.Start(p.Step)
}

func (q *queue) Interrupt(id string, cause error) {
	q.waitingSteps.Interrupt(id, cause)
	if q.pending[id].running {
		q.live.Interrupt(id, cause)
	}
}

func (q *queue) Tell(step effect.Step) error {
	if q.left > 0 {
		return nil
	}
	return q.live.Tell(step)
}

func (q *queue) Next() (string, error) {
	if q.left > 0 {
		return q.replay()
	}
	if !q.isLive {
		q.goLive()
	}
	if len(q.neverStarted) > 0 {
		p := q.neverStarted[0]
		q.neverStarted = q.neverStarted[1:]
		return p.ID, q.settle(p, p.interrupted)
	}
	if len(q.spared) > 0 {
		p := q.spared[0]
		q.spared = q.spared[1:]
		return p.ID, q.useSpare(p)
	}
	id, err := q.live.Next()
	return id, q.settle(q.pending[id], err)
}

// replay hands the flow the next recorded step. A rehearsal has already shown that the records fit this flow, so they can only
// stop fitting if the run was stopped, or if they can no longer be read. From then on, every waiting step fails.
func (q *queue) replay() (string, error) {
	r, _ := q.past() // a record that is missing fits no step
	p := q.pending[r.ID]
	if p == nil || p.digest != r.Digest {
		q.journal.endReplay()
		var cause error = failure.New(failure.Stopped, "the replay has left the journal's course")
		if err := q.journal.past.reader.err; err != nil {
			cause = failure.New(failure.Storage, "%v", err)
		}
		p = q.inOrder()[0]
		delete(q.pending, p.ID)
		return p.ID, effect.Fatal(cause)
	}
	q.left--
	if q.left == 0 {
		q.journal.endReplay()
	}
	delete(q.pending, p.ID)
	err := r.deliver(p.Effect)
	if err == nil {
		q.observer.Recalled(p.Step)
	}
	return p.ID, err
}

// useSpare hands the flow an earlier run's result, and records it in its new place. The spare is on the disk, so no sync is needed.
func (q *queue) useSpare(p *pending) error {
	r, err := q.journal.past.reader.whole(q.spares[p.ID])
	delete(q.spares, p.ID)
	delete(q.pending, p.ID)
	if err != nil {
		return effect.Fatal(failure.New(failure.Storage, "%v", err))
	}
	r.Kind = kindStep
	if err := q.journal.write(r); err != nil {
		return effect.Fatal(q.observer.Unrecorded(err))
	}
	err = r.deliver(p.Effect)
	if err == nil {
		q.observer.Recalled(p.Step)
	}
	return err
}

// goLive ends the replay, and really starts the steps that the earlier run did not finish.
func (q *queue) goLive() {
	q.isLive = true
	for _, p := range q.inOrder() {
		if p.interrupted != nil {
			q.neverStarted = append(q.neverStarted, p)
		} else {
			q.startLive(p)
		}
	}
}

// settle records how a step ended, and returns that outcome for the flow. An outcome
// that ends the run is not recorded, so that a resume does the step again.
func (q *queue) settle(p *pending, outcome error) error {
	delete(q.pending, p.ID)
	defer q.observer.Settled(p.Step)
	if effect.IsFatal(outcome) || p.Mode == effect.Once && !leavesMark(p.Effect) {
		return outcome
	}
	r, err := p.record(outcome, q.journal.sealer)
	if err == nil {
		_ = q.journal.write(r) // Sync returns the first failure to write
		err = q.journal.Sync()
	}
	if err != nil {
		return effect.Fatal(q.observer.Unrecorded(err))
	}
	return r.deliver(p.Effect)
}

func (p *pending) record(outcome error, sealer *secret.Sealer) (r record, err error) {
	r = record{Kind: kindStep, ID: p.ID, Op: p.Effect.Op(), About: about(p.Effect, sealer.Text), Where: p.Where, Digest: p.digest, Error: failure.From(outcome), Mode: p.Mode}
	r.guessable = sealer.Holds(requestOf(p.Effect))
	if r.Error != nil {
		r.Error.Message = string([]rune(r.Error.Message)) // replaces what is not UTF-8 now, as JSON will for a replay
		r.Ends = effect.EndedCall(outcome)
		r.Cut = p.interrupted != nil
	}
	if result := resultOf(p.Effect); result != nil && effect.HasResult(p.Effect, outcome) {
		r.Result, r.long, err = marshalResult(result)
	}
	return r, err
}
