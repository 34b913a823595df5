package journal

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// An Observer follows a journaled run, on the flow's goroutine.
type Observer interface {
	// Recalled is told of each replayed step that had succeeded.
	Recalled(step effect.Step)
	// Settled is told of each live step, once the journal has it or never will.
	Settled(step effect.Step)
	// Unrecorded turns a failure to write into the error that ends the run.
	Unrecorded(err error) error
}

// A board holds the steps that a flow waits for.
type board struct {
	pending map[string]*pending
	started int
}

type pending struct {
	effect.Step
	order       int
	digest      string
	interrupted error
}

func (b *board) Start(step effect.Step) {
	b.started++
	b.pending[step.ID] = &pending{Step: step, order: b.started, digest: digest(step.Effect)}
}

func (b *board) Interrupt(id string, cause error) { b.pending[id].interrupted = cause }

func (b *board) inOrder() []*pending {
	return slices.SortedFunc(maps.Values(b.pending), func(x, y *pending) int { return cmp.Compare(x.order, y.order) })
}

// Queue returns a queue that first replays the steps that the journal began
// with, and then passes steps on to live and records them.
func (j *Journal) Queue(live effect.Queue, observer Observer) effect.Queue {
	past := j.past
	j.past = nil
	return &queue{board: board{pending: map[string]*pending{}}, journal: j, past: past, live: live, observer: observer, isLive: len(past) == 0}
}

type queue struct {
	board
	journal  *Journal
	past     []record
	live     effect.Queue
	observer Observer

	isLive bool
	moot   []*pending // were interrupted before they could begin
}

func (q *queue) Start(step effect.Step) {
	q.board.Start(step)
	if q.isLive {
		q.live.Start(step)
	}
}

func (q *queue) Interrupt(id string, cause error) {
	q.board.Interrupt(id, cause)
	if q.isLive {
		q.live.Interrupt(id, cause)
	}
}

func (q *queue) Tell(step effect.Step) error {
	if len(q.past) > 0 {
		return nil
	}
	return q.live.Tell(step)
}

func (q *queue) Next() (string, error) {
	if len(q.past) > 0 {
		return q.replay()
	}
	if !q.isLive {
		q.goLive()
	}
	if len(q.moot) > 0 {
		p := q.moot[0]
		q.moot = q.moot[1:]
		return p.ID, q.settle(p, p.interrupted)
	}
	id, err := q.live.Next()
	return id, q.settle(q.pending[id], err)
}

// replay trusts the records, which were rehearsed on this flow. Only a stop can
// have taken the flow off their course since.
func (q *queue) replay() (string, error) {
	r := q.past[0]
	q.past[0], q.past = record{}, q.past[1:]
	p := q.pending[r.ID]
	if p == nil || p.digest != r.Digest {
		p, q.past = q.inOrder()[0], []record{{}} // and so for every other step
		delete(q.pending, p.ID)
		return p.ID, effect.Fatal(failure.New(failure.Stopped, "the replay has left the journal's course"))
	}
	delete(q.pending, p.ID)
	err := r.deliver(p.Effect)
	if err == nil {
		q.observer.Recalled(p.Step)
	}
	return p.ID, err
}

// goLive starts the steps that were cut off.
func (q *queue) goLive() {
	q.isLive = true
	for _, p := range q.inOrder() {
		if p.interrupted != nil {
			q.moot = append(q.moot, p)
		} else {
			q.live.Start(p.Step)
		}
	}
}

// settle records how a step ended, and returns that for the flow. What ends the
// run is not recorded, so a resume does that step again.
func (q *queue) settle(p *pending, outcome error) error {
	delete(q.pending, p.ID)
	defer q.observer.Settled(p.Step)
	if effect.IsFatal(outcome) {
		return outcome
	}
	r := record{Kind: kindStep, ID: p.ID, Op: p.Effect.Op(), About: about(p.Effect, q.journal.sealer.Text), Where: p.Where, Digest: p.digest}
	r.guessable = q.journal.sealer.Holds(requestOf(p.Effect))
	var err error
	if r.Error = failure.From(outcome); r.Error != nil {
		r.Error.Message = string([]rune(r.Error.Message)) // as JSON will have it
		r.Ends, r.Cut = effect.EndedCall(outcome), p.interrupted != nil
	}
	if result := resultOf(p.Effect); result != nil && effect.HasResult(p.Effect, outcome) {
		r.Result, err = json.Marshal(result)
	}
	if err == nil {
		err = cmp.Or(q.journal.write(r), q.journal.Sync())
	}
	if err != nil {
		return effect.Fatal(q.observer.Unrecorded(err))
	}
	return r.deliver(p.Effect)
}
