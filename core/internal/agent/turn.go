package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A Request is one turn to take.
type Request struct {
	Prompt string
	Schema json.RawMessage // optional
	Meter  *budget.Meter   // the turn's own, under the run's
	Call   *epic.Call      // the record of the call that it is in, if any
	// Numbered, unless nil, is told the Step of the turn's events.
	Numbered func(step int)
	// Identified is told as soon as the conversation has a name, or a new one.
	Identified func(Conversation)
	// Spending, unless nil, is told all that the turn has used, whenever that changes.
	Spending func(event.Usage)
	// Late is told of what the CLI spends between this turn and the next.
	Late       func(event.Usage)
	Transcript Transcript // of the session's earlier turns
	Kit        Kit
	Callback   Callback // needed if Kit has moments or tools
	// Callers are the sessions whose own turns cannot end before this one.
	Callers []*Session
}

// A Reply is an agent's answer.
type Reply struct {
	Text  string
	Value json.RawMessage // valid by the request's schema
	Usage event.Usage     // set for a failed turn too
	// Closing are the turn's last events, for the caller to emit once the answer
	// is safe. A turn that never began has none.
	Closing []event.Event
}

// A turn is the state of the turn that is running. It is several exchanges with
// the CLI when an answer has to be repaired, and each of those may be several tries.
type turn struct {
	step       int
	meter      *budget.Meter
	call       *epic.Call
	identified func(Conversation)
	late       func(event.Usage)
	transcript Transcript
	callback   Callback
	callers    []*Session
	watchdog   atomic.Pointer[watchdog] // of the latest try
	// heardIn is the conversation that holds the present prompt and the work on it, if a try was cut short there.
	heardIn  string
	advanced bool // the model answered in the latest try

	// Guarded by the session's mutex.
	ledger
	cut      func(error)   // ends the running try
	spares   []quota.Seat  // of the places where the turn could go on
	notified chan struct{} // closed once the flow has heard of the latest notice
	faults   int           // requests in a row that the server dropped
	limit    error         // what the server last said, if that was a limit or a rejection
}

// Turn gives the agent a prompt and waits for its answer. When ctx ends, the
// CLI is interrupted and Turn returns ctx's cause.
func (s *Session) Turn(ctx context.Context, request Request) (Reply, error) {
	s.crew.idle.beginTurn(s)
	defer func() { s.crew.idle.endTurn(s, s.parkable()) }()
	if err := cmp.Or(s.checkGoal(request.Prompt), request.Meter.Check(), s.equip(request.Kit)); err != nil {
		return Reply{}, err
	}
	if _, isGoal := (plugin.Turn{Prompt: request.Prompt}).Goal(); isGoal {
		request.Meter.DenyGrace() // a goal may go on without end
	}
	ctx, release := request.Meter.GuardTurn(ctx)
	defer release()

	began := time.Now()
	t := &turn{
		step: s.run.NextStep(), meter: request.Meter, call: request.Call, transcript: request.Transcript,
		identified: request.Identified, late: request.Late, callback: request.Callback, callers: request.Callers, cut: func(error) {},
	}
	if request.Numbered != nil {
		request.Numbered(t.step)
	}
	t.watchdog.Store(new(watchdog))
	t.spending = request.Spending
	s.locked(func() { s.turn, s.last = t, t })
	s.run.Emit(s.Event(event.Begins, request.Prompt))

	for _, p := range s.running() {
		p.SetIdle(false)
	}
	reply, err := s.answer(ctx, t, request)
	err = s.explain(ctx, err)
	s.awaitNotices(t)
	for _, p := range s.running() {
		// A login is not left on another machine between turns.
		if (!p.Sweep() || s.berth.lent) && s.agent.Adapter.Manifest.Can(plugin.CanResume) {
			defer s.disconnect() // the next turn gets a new fence
		}
		p.SetIdle(true)
	}
	s.keepConversation()

	outcome := s.Event(event.Result, reply.Text)
	if flat := failure.From(err); flat != nil {
		outcome.Kind, outcome.Text, outcome.Failure = event.Failed, flat.Message, flat.Kind
	}
	ends := s.Event(event.Ends, "")
	ends.Seconds = time.Since(began).Seconds()
	s.locked(func() { s.turn, reply.Usage = nil, t.total() })
	outcome.Usage = new(reply.Usage)
	reply.Closing = []event.Event{outcome, ends}
	return reply, err
}

// checkGoal keeps a goal from a CLI that would take it for an ordinary prompt.
func (s *Session) checkGoal(prompt string) error {
	switch goal, ok := (plugin.Turn{Prompt: prompt}).Goal(); {
	case ok && !s.agent.Adapter.Manifest.Can(plugin.CanPursue):
		return failure.New(failure.Unsupported, "%s takes no /goal; leave that word out, or give role %s a CLI with the capability %q", s.agent.Adapter.Name, s.agent.Role, plugin.CanPursue)
	case ok && goal == "":
		return failure.New(failure.Script, "/goal needs the goal after it")
	}
	return nil
}

func (s *Session) answer(ctx context.Context, t *turn, request Request) (Reply, error) {
	if request.Schema != nil {
		return s.structuredAnswer(ctx, t, request)
	}
	answer, err := s.exchange(ctx, t, plain(request.Prompt))
	return Reply{Text: answer.Text}, err
}

func plain(prompt string) func() plugin.Turn {
	return func() plugin.Turn { return plugin.Turn{Prompt: prompt} }
}

func (s *Session) currentTurn() *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn
}

func (s *Session) pauseWatchdog() (resume func()) {
	if t := s.currentTurn(); t != nil {
		return t.watchdog.Load().pause()
	}
	return func() {}
}

func (s *Session) cut(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		s.turn.cut(why)
	}
}
