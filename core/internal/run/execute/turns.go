package execute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/price"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/calls"
	"hmz.local/core/internal/run/control"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// turns carries out a flow's turns. It ignores failures to keep something in the
// journal, since the record of the turn's step meets them too.
type turns struct {
	plan       *plan.Plan
	stream     *stream.Stream
	journal    *journal.Journal
	envs       *envs.Table
	calls      *calls.Tracker
	steering   *control.Steering
	board      *board.Tracker
	agents     *agentsView
	sessions   *sessions
	prices     *pricing
	diffs      *diffs
	wishes     *wishes
	hooks      hookRouter
	inheriting sync.Mutex // lets one session at a time ask for a conversation of the continued run
	unshown    sync.Map   // the closing []event.Event of each turn that is not yet journaled, by step
}

func (t *turns) take(ctx context.Context, step effect.Step, call *calls.Call, e *effect.Turn) error {
	budgets := append(call.Limits(), e.Budget)
	lineup := t.wishes.lineup(ctx, e.Session, budgets)
	for _, limits := range budgets {
		if err := t.prices.CheckBudget(ctx, lineup, limits); err != nil {
			return failure.New(failure.Unsupported, "%v", err)
		}
	}
	t.prices.warnIfStale()
	env, err := t.envs.Get(ctx, e.Session.Env, step.Grant)
	if err != nil {
		return err
	}
	t.inherit(step, e.Session)
	conversation, err := t.sessions.get(e.Session, lineup, env, step.Call)
	if err != nil {
		return err
	}
	if e.Last {
		defer t.sessions.close(e.Session.ID)
	}
	meter, stopMeter := t.calls.TurnMeter(step.ID, call, e.Budget)
	defer func() { stopMeter(ctx.Err() != nil) }()
	extensions := launch.Extensions{Moments: e.Extensions.Moments}
	if extensions.Skills, err = t.plan.Sources.Skills(ctx, e.Extensions.Skills); err != nil {
		return err
	}
	for _, tool := range e.Extensions.Tools {
		extensions.Tools = append(extensions.Tools, toolserver.Tool(tool))
	}
	hooked, endHooks := context.WithCancel(ctx)
	defer endHooks()

	baseline := sync.OnceValue(func() func(session.Reply) { return t.diffs.watch(ctx, step.Item, e.Session, env) })
	go baseline() // while the CLI is being launched
	prompt, endSteering := t.steering.BeginTurn(ctx, step.Item, e, conversation, env)
	booking := t.calls.BookTurn(call, e)
	var spending *board.Spending // nil until the turn has begun
	reply, err := conversation.Turn(ctx, session.Request{
		Prompt: prompt, Schema: e.Schema, Extensions: extensions, Transcript: t.sessions.transcript(e.Session),
		Callback: t.hooks.callback(hooked, e.Session.ID), Callers: t.sessions.find(t.hooks.waitingOn(step.ID)),
		Meter: meter, Call: t.calls.Record(call), AwaitBaseline: func() { baseline() },
		Spending: func(usage event.Usage) {
			spending.Update(usage)
			booking.Update(usage)
		},
		Late: func(usage event.Usage) {
			spending.Late(usage)
			booking.Late(usage)
		},
		Numbered: func(number int) {
			booking.Step = number
			spending = t.board.BeginTurn(step.Item)
			t.agents.beginTurn(number, step.Item)
			t.stream.LogStep(epic.Step{ID: step.ID, Event: number})
		},
		Identified: func(c archive.Conversation) { _ = t.journal.Keep(step.ID, conversationKey(e.Session.ID), c) },
	})
	endSteering(len(reply.Closing) > 0 && ctx.Err() == nil)
	t.agents.endTurn(booking.Step, reply.Closing)
	spending.Update(reply.Usage)

	if env.Machine.IsLocal() {
		t.plan.Masker.LearnProject(env.Dir) // the turn may have written a .env file that no diff shows
	}
	t.keepSecrets()
	saveDiff := baseline()
	saveDiff(reply)
	backUpErr := t.envs.BackUp(ctx, e.Session.Env)
	err = cmp.Or(err, backUpErr)
	e.Result = effect.TurnResult{Text: reply.Text, Value: reply.Value, Usage: reply.Usage}
	if e.Budget.Duration != nil {
		e.Result.Seconds = meter.Elapsed().Seconds()
	}
	if e.Budget.Quota != nil {
		e.Result.Quota = meter.Spent().Quota
	}
	booking.Close(reply, err)
	if err == nil {
		t.sessions.transcribe(e)
	}
	if len(reply.Closing) > 0 {
		t.unshown.Store(step.ID, reply.Closing)
	}
	return err
}

// inherit gives the conversation that a role had in the continued run to its first session that
// can write. The journal keeps which session that is, so that a resume gives it to no other.
func (t *turns) inherit(step effect.Step, s effect.Session) {
	last, has := t.plan.Conversations[s.Role]
	if !has || s.Parent != "" || step.Grant.Local != grant.All {
		return
	}
	t.inheriting.Lock()
	defer t.inheriting.Unlock()
	key := "heir:" + s.Role
	heir := s.ID
	if !t.journal.Kept(key, &heir) {
		_ = t.journal.Keep(step.ID, key, heir)
	}
	if heir == s.ID && !t.journal.Kept(conversationKey(s.ID), new(archive.Conversation)) {
		_ = t.journal.Keep(step.ID, conversationKey(s.ID), last)
	}
}

// showResult emits the events that close a turn. They wait until the journal has
// the turn's step, so that nobody sees a result that a crash could lose.
func (t *turns) showResult(step string) {
	if closing, ok := t.unshown.LoadAndDelete(step); ok {
		t.stream.Emit(closing.([]event.Event)...)
	}
}

// keepSecrets has the journal seal the secrets that have appeared in conversations. After a kill the
// conversations stay unmasked in the CLIs' homes, and the run that collects them must know what to mask.
func (t *turns) keepSecrets() {
	const key = "secrets"
	var kept []effect.Bytes
	t.journal.Kept(key, &kept)
	known := len(kept)
	for _, text := range t.plan.Masker.Met() {
		if !slices.Contains(kept, effect.Bytes(text)) {
			kept = append(kept, effect.Bytes(text))
		}
	}
	if len(kept) > known {
		_ = t.journal.Keep("", key, kept)
	}
}

// pricing prices the agents' usage, and tells the user once of each thing that makes a cost unsure.
type pricing struct {
	*plan.Prices
	note      func(string)
	toldStale sync.Once

	mu      sync.Mutex
	doubted []price.Doubt
}

func (p *pricing) Cost(used ...plugin.Usage) (usd float64, known bool) {
	return p.Table().Cost(used...)
}

func (p *pricing) IsOwn(model string) bool { return p.Table().IsOwn(model) }

func (p *pricing) Doubt(model string, doubt price.Doubt) {
	const most = 20 // or a server that makes up names could flood the run with notes
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.doubted) < most && !slices.Contains(p.doubted, doubt) {
		p.doubted = append(p.doubted, doubt)
		p.note(fmt.Sprintf("the usage of %.80s has %s, which hmz has no price for, so %s; compare the cost with the vendor's bill", model, doubt.What, doubt.Instead))
	}
}

// warnIfStale says that a cost budget rests on an old table, if a fresh one could not be fetched.
func (p *pricing) warnIfStale() {
	if fault := p.Table().Fault(); fault != nil {
		p.toldStale.Do(func() { p.note(fault.Error() + "; going on with the prices that were known") })
	}
}

// sessions holds a flow's conversations, by the IDs that the flow gives them. It is safe for concurrent use.
type sessions struct {
	agents  plan.Agents
	pool    *session.Pool
	envs    *envs.Table
	journal *journal.Journal
	closed  func(id string) // called as a session closes

	mu          sync.Mutex
	open        map[string]openSession
	transcripts map[string]session.Transcript
	answered    map[string]bool // the sessions that have a replayed answer, and so a history to lose
}

type openSession struct {
	*session.Session
	call string          // it closes when this call returns
	on   machine.Machine // or when this machine is given back
}

// conversationKey is where the journal keeps a session's [archive.Conversation].
func conversationKey(session string) string { return "session:" + session }

// get returns a session, and opens it for its first turn in this run. It may have had turns in an earlier run.
func (all *sessions) get(s effect.Session, lineup launch.Lineup, env *environment.Environment, call string) (*session.Session, error) {
	all.mu.Lock()
	open, isOpen := all.open[s.ID]
	past := session.Past{Answered: all.answered[s.ID], Moved: s.Moved}
	all.mu.Unlock()
	if isOpen {
		return open.Session, nil
	}
	all.journal.Kept(conversationKey(s.ID), &past.Own)
	if s.Parent != "" && !all.journal.Kept(conversationKey(s.Parent), &past.Parent) && !s.Moved {
		return nil, failure.New(failure.Lost, "there is no conversation to fork: no turn of the session reached its CLI")
	}
	placement := all.envs.Placement(s.Role, s.Env, env.Grant)
	if placement.Near != nil {
		all.envs.Fencer.Tell(machine.Notice{Gap: true, Text: fmt.Sprintf("role %s is anchored: its CLI runs on %s, and its commands on %s", s.Role, placement.Harness, placement.Target)})
	}
	past.Inherited = past.Own.ID != "" && past.Own.ID == all.envs.Plan().Conversations[s.Role].ID
	opened, err := all.pool.NewSession(s.ID, lineup, env, placement, past)
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[s.ID] = openSession{opened, call, env.Machine}
	return opened, nil
}

// find returns those of the sessions that are open.
func (all *sessions) find(ids []string) (found []*session.Session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, id := range ids {
		if open, isOpen := all.open[id]; isOpen {
			found = append(found, open.Session)
		}
	}
	return found
}

func (all *sessions) close(id string) {
	all.mu.Lock()
	open, isOpen := all.open[id]
	delete(all.open, id)
	all.mu.Unlock()
	if isOpen {
		all.closed(id)
		open.Close()
	}
}

func (all *sessions) closeWhere(chosen func(openSession) bool) {
	all.mu.Lock()
	open := maps.Clone(all.open)
	all.mu.Unlock()
	for id, s := range open {
		if chosen(s) {
			all.close(id)
		}
	}
}

// recall follows a replayed turn. At a session's first, it collects the conversation
// that a killed run may have left in the CLI's home.
func (all *sessions) recall(e *effect.Turn) {
	all.transcribe(e)
	all.mu.Lock()
	first := !all.answered[e.Session.ID]
	all.answered[e.Session.ID] = true
	all.mu.Unlock()
	var left archive.Conversation
	if first && all.journal.Kept(conversationKey(e.Session.ID), &left) {
		all.pool.Recover(all.agents.Of(e.Session.Role), left)
	}
}

// transcript returns a session's turns so far. A fork starts with its parent's.
func (all *sessions) transcript(s effect.Session) session.Transcript {
	all.mu.Lock()
	defer all.mu.Unlock()
	if own, begun := all.transcripts[s.ID]; begun {
		return own
	}
	return all.transcripts[s.Parent]
}

// transcribe adds an answered turn to its session's transcript, unless no turn can follow.
func (all *sessions) transcribe(e *effect.Turn) {
	if e.Last {
		return
	}
	transcript := all.transcript(e.Session).With(e.Prompt, e.Result.Text)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.transcripts[e.Session.ID] = transcript
}
