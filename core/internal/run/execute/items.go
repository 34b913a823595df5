package execute

import (
	"context"
	"sync"
	"time"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/control"
	"hmz.local/core/internal/run/plan"
)

// openBoard returns the run's board, which is kept in its epic. A resumed run's begins as the earlier one ended.
func openBoard(p *plan.Plan, events *stream.Stream) *board.Tracker {
	items := board.NewTracker(board.Config{Mask: events.Mask, Changed: events.Changed, Emit: events.Emit})
	if p.Earlier != nil {
		if err := items.CarryOver(p.Earlier.Dir, events.Dir()); err != nil {
			events.Note("the board will lack what the earlier run spent and changed: " + err.Error())
		}
		items.Resume()
	}
	items.RecordIn(events.Dir())
	return items
}

// agentsView is the run as its agents see it. Sessions know nothing of items, so it puts the
// names into their events, and shows on the board when they wait.
type agentsView struct {
	*stream.Stream
	questions *control.Questions
	board     *board.Tracker

	mu    sync.Mutex
	turns map[int]*namedTurn // the running turns that are part of an item, by the step of their events
}

type namedTurn struct {
	item    string
	endWait func()
}

func newAgentsView(run control.Parts) *agentsView {
	return &agentsView{Stream: run.Stream, questions: run.Questions, board: run.Board, turns: map[int]*namedTurn{}}
}

// beginTurn says which item the events with that step are part of, until endTurn.
func (v *agentsView) beginTurn(step int, item string) {
	if item == "" {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.turns[step] = &namedTurn{item: item, endWait: func() {}}
}

// endTurn names the events that close a turn, and forgets the turn.
func (v *agentsView) endTurn(step int, closing []event.Event) {
	for i := range closing {
		v.name(&closing[i])
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if turn := v.turns[step]; turn != nil {
		turn.endWait()
		delete(v.turns, step)
	}
}

func (v *agentsView) name(e *event.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	turn := v.turns[e.Step]
	if turn == nil {
		return
	}
	e.Item = turn.item
	if e.Kind == event.Notice && e.Failure != "" && e.Seconds > 0 { // the turn waits for a limit to lift
		turn.endWait()
		turn.endWait = v.board.Wait(turn.item)
		time.AfterFunc(time.Duration(e.Seconds*float64(time.Second)), turn.endWait)
	}
}

// Emit implements [session.Run].
func (v *agentsView) Emit(events ...event.Event) {
	for i := range events {
		v.name(&events[i])
	}
	v.Stream.Emit(events...)
}

// Ask implements [session.Run].
func (v *agentsView) Ask(ctx context.Context, question event.Event, options []string) (string, error) {
	v.name(&question)
	defer v.board.Wait(question.Item)()
	return v.questions.Ask(ctx, question, options)
}
