package session

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// steerRetry is how often words are offered to a CLI that has no turn for them yet.
const steerRetry = 20 * time.Millisecond

// ErrTurnOver is what a steer that came too late fails with.
var ErrTurnOver error = failure.New(failure.Failed, "the turn ended before it could be steered")

// A place is one agent of a session's lineup. It does not change once the session is in use.
type place struct {
	launch.Agent
	index    int            // in the failover chain
	consumer quota.Consumer // the payer and the model, by which limits are recorded
	home     string         // the folder of this machine that has its CLI's conversations
}

func (p *place) can(capability plugin.Capability) bool { return p.Adapter.Manifest.Can(capability) }

// A Session is one conversation with an agent. It outlives any one process of the CLI or the
// adapter. Its turns must not overlap. Between them, the pool may end its CLI to make room.
type Session struct {
	shared    *services
	run       Run    // the pool's, or a silentRun for a side question
	id        string // the same in a resumed run
	env       *environment.Environment
	placement launch.Placement
	places    []*place
	chain     failover.Chain
	forget    func()               // takes the session out of its pool
	inUse     func(id string) bool // reports whether a session of the pool is in that conversation

	remoteHome      *launch.RemoteHome                // of the latest launch on another machine
	at              atomic.Pointer[place]             // changes only while no CLI is connected
	turn            atomic.Pointer[turn]              // nil between turns
	lastTurn        atomic.Pointer[turn]              // pays for a request that outlasts it
	watch           atomic.Pointer[environment.Watch] // of the latest CLI process
	paysExtra       atomic.Bool                       // the vendor bills the requests on top of the plan
	wantsCompaction atomic.Bool                       // before the next turn's prompt
	failedServers   sync.Map                          // names the MCP servers that the user has been told of

	// mu guards the fields below. Whoever runs the turn may read all but history without it.
	mu         sync.Mutex
	history    history
	extensions launch.Extensions
	cli        *launch.CLI     // the zero CLI while none is connected
	wire       adapter.Session // nil while none is connected
}

func (s *Session) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Session) past() (h history) {
	s.locked(func() { h = s.history })
	return h
}

func (s *Session) launched() (cli *launch.CLI) {
	s.locked(func() { cli = s.cli })
	return cli
}

// ID returns the CLI's name for the conversation, or "" until it has given one.
func (s *Session) ID() string { return s.past().Own.ID }

// Placement returns the placement that the session was made with.
func (s *Session) Placement() launch.Placement { return s.placement }

// Forkable returns the conversation if its CLI can fork it and has all of it, and otherwise the zero one.
func (s *Session) Forkable() (c archive.Conversation) {
	s.locked(func() {
		if s.at.Load().can(plugin.CanFork) && !s.history.needsTranscript {
			c = s.history.Own
		}
	})
	return c
}

// Event returns an event that names the session's role, agent, conversation and turn.
func (s *Session) Event(kind event.Kind, text string) event.Event {
	at := s.at.Load()
	e := event.Event{At: time.Now(), Kind: kind, Text: text, Agent: at.Role, CLI: at.Adapter.Name, Model: at.Model, Account: at.Provider(), Session: s.ID()}
	if t := s.turn.Load(); t != nil {
		e.Step = t.step
	}
	return e
}

func (s *Session) notice(text string) { s.run.Emit(s.Event(event.Notice, text)) }

func (s *Session) note(format string, args ...any) {
	s.run.Emit(event.Event{At: time.Now(), Kind: event.Note, Text: fmt.Sprintf(format, args...)})
}

// Turn gives the agent a prompt and waits for its answer. When ctx ends, the
// CLI is interrupted and Turn returns ctx's cause.
func (s *Session) Turn(ctx context.Context, request Request) (Reply, error) {
	s.shared.idle.beginTurn(s)
	defer func() { s.shared.idle.endTurn(s, s.parkable()) }()
	if err := checkGoal(s.at.Load(), request.Prompt); err != nil {
		return Reply{}, err
	}
	if err := request.Meter.Check(); err != nil {
		return Reply{}, err
	}
	if err := s.extend(request.Extensions); err != nil {
		return Reply{}, err
	}
	if isGoal(request.Prompt) {
		request.Meter.DenyGrace() // a goal may go on without end
	}
	ctx, release := request.Meter.GuardTurn(ctx)
	defer release()

	if s.wire != nil && request.AwaitBaseline != nil { // there is no launch to do meanwhile
		request.AwaitBaseline()
	}
	began := time.Now()
	t := newTurn(request, s.run.NextStep())
	if request.Numbered != nil {
		request.Numbered(t.step)
	}
	s.lastTurn.Store(t)
	s.turn.Store(t)
	s.run.Emit(s.Event(event.Begins, request.Prompt))

	s.cli.BeginTurn()
	compactIfWanted(ctx, s, t)
	reply, err := answerAfterCuts(ctx, s, t)
	err = s.explain(ctx, err)
	t.notices.wait()
	keepCLI := s.cli.EndTurn()
	if !keepCLI && s.at.Load().can(plugin.CanResume) {
		defer s.disconnect()
	}
	s.keepConversation()

	outcome := s.Event(event.Result, reply.Text)
	if fault := failure.From(err); fault != nil {
		outcome = s.Event(event.Failed, fault.Message)
		outcome.Failure = fault.Kind
	}
	ends := s.Event(event.Ends, "")
	ends.Seconds = time.Since(began).Seconds()
	s.turn.Store(nil)
	reply.Usage = t.ledger.close()
	outcome.Usage = new(reply.Usage)
	reply.Closing = []event.Event{outcome, ends}
	return reply, err
}

// extend sets the extensions of the next turn, and ends a CLI that was started with others.
func (s *Session) extend(extensions launch.Extensions) error {
	if s.wire != nil && !reflect.DeepEqual(extensions, s.extensions) {
		if at := s.at.Load(); !at.can(plugin.CanResume) {
			return failure.New(failure.Unsupported, "%s cannot take other hooks or tools in a conversation; set them before its first turn", at.Adapter.Name)
		}
		s.disconnect()
	}
	s.locked(func() { s.extensions = extensions })
	return nil
}

// explain adds to a turn's failure what the CLI's fence withheld, if the failure names it.
func (s *Session) explain(ctx context.Context, err error) error {
	watch := s.watch.Load()
	if err == nil || watch == nil || ctx.Err() != nil {
		return err
	}
	report := watch.Explain(ctx, err.Error(), scope.AgentFlag+" "+s.at.Load().Role+":")
	if report == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, report)
}

// Steer speaks into a turn, which may not have reached the CLI yet or be between
// two exchanges. So it tries until the words are accepted or over is closed.
func (s *Session) Steer(ctx context.Context, text string, over <-chan struct{}) error {
	if at := s.at.Load(); !at.can(plugin.CanSteer) {
		return failure.New(failure.Unsupported, "%s cannot be steered; give role %s a CLI with the capability %q", at.Adapter.Name, at.Role, plugin.CanSteer)
	}
	for {
		select {
		case <-over: // the words must not go to the session's next turn
			return ErrTurnOver
		default:
		}
		var wire adapter.Session
		s.locked(func() { wire = s.wire })
		if wire != nil {
			if err := wire.Steer(ctx, text); err == nil || failure.KindOf(err) == failure.Unsupported {
				return err
			}
		}
		select {
		case <-time.After(steerRetry):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// moveTo makes a place the session's own, with as much of past as its CLI can use. No CLI may be connected.
func (s *Session) moveTo(at *place, past Past) {
	usable := past.usableAt(at)
	from, _ := usable.source()
	lost := past.cli() != "" && from.ID == ""
	s.locked(func() {
		s.at.Store(at)
		s.history = history{Past: usable, needsTranscript: lost || s.history.needsTranscript}
	})
	if lost {
		s.note("%s cannot go on with a conversation that role %s had on %s, so it starts one from a transcript", at.Adapter.Name, at.Role, past.cli())
	}
}

// connect launches the CLI and opens a session on its adapter, unless the last ones can still be used.
func (s *Session) connect(ctx context.Context) error {
	if s.wire != nil && s.wire.Usable() && !s.cli.Stale() {
		return nil
	}
	s.disconnect()
	at := s.at.Load()
	from, fork := s.past().source()
	if from.ID != "" && !fork && !at.can(plugin.CanResume) {
		return failure.New(failure.Lost, "%s has ended and cannot resume a conversation; start a new session", at.Adapter.Name)
	}
	if from.ID != "" {
		if err := s.shared.archive.Restore(at.Adapter.Manifest, from, at.home); err != nil {
			return err
		}
	}
	open, err := s.shared.adapters.Connect(ctx, at.Adapter)
	if err != nil {
		return err
	}
	owner := &host{session: s, at: at, pricer: pricer{s.shared.prices, at.Agent}}
	order := launch.Order{Session: s.id, Agent: at.Agent, Env: s.env, Placement: s.placement, Extensions: s.extensions, From: from, Fork: fork}
	order.AwaitBaseline = s.turn.Load().awaitBaseline
	for _, caller := range s.turn.Load().Callers {
		order.Callers = append(order.Callers, caller.id)
	}
	cli, spec, err := s.shared.launcher.Prepare(ctx, order, owner)
	s.remoteHome = cmp.Or(cli.RemoteHome, s.remoteHome)
	if err != nil {
		cli.Close()
		return err
	}
	owner.CLI = cli
	s.locked(func() { s.cli = cli })
	wire, err := open(spec, owner)
	if err != nil {
		s.disconnect()
		return err
	}
	s.locked(func() { s.wire = wire })
	return nil
}

// disconnect ends the CLI, if one is running, and undoes its launch.
func (s *Session) disconnect() {
	if s.wire != nil {
		s.wire.Close()
		s.locked(func() { s.wire = nil })
		s.fetchConversation()
	}
	s.cli.Close()
	s.locked(func() { s.cli = new(launch.CLI) })
}

// keepConversation copies what is new in the conversation into the epic.
func (s *Session) keepConversation() {
	s.fetchConversation()
	at := s.at.Load()
	s.shared.archive.Update(at.Adapter.Manifest, at.home, s.ID())
}

func (s *Session) fetchConversation() {
	if err := s.remoteHome.Fetch(s.ID()); err != nil {
		s.note("the epic lacks the latest of a conversation of role %s, which %v", s.at.Load().Role, err)
	}
}

// parkable reports whether the session has processes, and could go on without them.
func (s *Session) parkable() bool {
	at, past := s.at.Load(), s.past()
	switch {
	case s.wire == nil:
		return false
	case past.Own.ID == "":
		return !past.Answered // so there is no conversation to lose
	case at.Adapter.Manifest.Generic: // one manifest serves many CLIs, so the adapter must be asked
		return s.wire.Resumable()
	}
	return at.can(plugin.CanResume)
}

func (s *Session) jobs() []string { return s.cli.Jobs() }

func (s *Session) park(jobs []string) {
	if len(jobs) > 0 {
		s.note("an idle session of role %s gives up its CLI, which ends its background jobs (%s), since %d others already keep theirs; "+
			"call close() on sessions that the flow no longer needs", s.at.Load().Role, strings.Join(jobs, ", "), maxWithJobs)
	}
	s.disconnect()
}

// Close ends the CLI and waits for it. It removes what the session has left on another machine.
func (s *Session) Close() {
	s.shared.idle.claim(s)
	s.disconnect()
	s.forget()
	own := s.past().Own
	own.Parents = slices.DeleteFunc(slices.Clone(own.Parents), s.inUse)
	s.remoteHome.Clean(own)
}
