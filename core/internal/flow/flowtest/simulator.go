package flowtest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A simulator stands in for the host during one run(). It is an [effect.Queue].
type simulator struct {
	thread    *starlark.Thread // the test's own thread, which is waiting in run()
	agents    map[string]*script
	commands  []commandScript
	human     script
	envs      environments
	forge     *forge
	spendings map[string]*spending // by call
	held      map[string]*heldTurn // by session
	states    states
	board     *board.Tracker

	now     time.Duration
	pending []*pending
	steps   int
	fault   error
	taken   []takenTurn

	sessions                                  map[string]int // numbered from 1, by their first turns
	turns, execs, questions, steers, verdicts []starlark.Value
	printed, failures                         []string
}

type commandScript struct {
	part string // the script answers commands that contain this text
	*script
}

// startTime is what now() gives at the start of a run: 2030-01-01, at midnight UTC.
const startTime = 1_893_456_000

// schedule decides when p ends, and what it does then.
func (s *simulator) schedule(p *pending) (err error) {
	spent := s.spendings[p.step.Call]
	if p.step.Closing {
		spent = &spending{usage: spent.usage, began: spent.began} // no limit cuts it
	}
	switch e := p.step.Effect.(type) {
	case *effect.Wait:
		p.due = never
	case *effect.Outcome:
		p.due = never
		p.finish = func() error { return e.Err }
	case *effect.Deadline:
		p.due = never
		spent.cut(p, s.now)
	case *effect.Turn:
		return s.turn(p, e, spent)
	case *effect.Ask:
		return s.ask(p, e, spent)
	case *effect.Enter:
		s.spendings[p.step.ID] = newSpending(spent, "call", e.Budget, s.now, func(err error) error { return effect.EndCall(p.step.ID, err) })
	case *effect.Halt:
		return failure.New(failure.Failed, "%s", e.Message)
	case *effect.Now:
		e.Result = s.clock()
	case *effect.UsageQuery:
		e.Result = effect.UsageResult{Usage: spent.usage, Seconds: (s.now - spent.began).Seconds()}
	case *effect.Steer:
		s.record(&s.steers, starlark.StringDict{"text": starlark.String(e.Text), "session": starlark.MakeInt(s.sessions[e.Session])})
	case *effect.Listen:
		s.listen(p, e)
	case *effect.LiveUsage:
		e.Result = s.liveUsage(e, spent)
	case *effect.Away:
		e.Result = s.human.isOver()
	case *effect.LoadState:
		e.Result = s.states.load(e.Owner)
	case *effect.SetState:
		s.states.set(e)
	case *effect.Leave, *effect.Close, *effect.Quota, *effect.KeepSession, *effect.FindSession:
	case *effect.Sleep:
		p.due += e.For
		spent.cut(p, s.now)
	case *effect.Exec:
		err = s.exec(p, e)
		spent.cut(p, s.now)
	case effect.Forge:
		err = s.forge.schedule(p, e)
		spent.cut(p, s.now)
	default:
		p.finish = func() error { return s.envs.do(e) }
		spent.cut(p, s.now)
	}
	return err
}

func (s *simulator) turn(p *pending, e *effect.Turn, outer *spending) error {
	spent := newSpending(outer, "turn", e.Budget, s.now, func(err error) error { return err })
	env, err := s.envs.find(e.Session.Env)
	if err != nil {
		return err
	}
	if err := spent.check(s.now, false); err != nil {
		return err
	}
	if s.sessions[e.Session.ID] == 0 {
		s.sessions[e.Session.ID] = len(s.sessions) + 1
	}
	r, err := s.answer(p, s.agents[e.Session.Role], s.record(&s.turns, starlark.StringDict{
		"role": starlark.String(e.Session.Role), "session": starlark.MakeInt(s.sessions[e.Session.ID]), "prompt": starlark.String(e.Prompt),
		"item":    starlark.String(p.step.Item),
		"workdir": starlark.String(env.workdir()), "files": env.dict(),
	}))
	if err != nil {
		return err
	}
	if r == nil {
		return s.abort(p.step, fmt.Errorf("%s has no reply; add agents = {%[1]q: …} to run()", e.Session.Role))
	}
	spending := s.board.BeginTurn(p.step.Item)
	p.finish = func() error {
		e.Result = effect.TurnResult{Text: r.text, Usage: event.Usage{Output: r.tokens, Cost: &r.cost}}
		spent.add(e.Result.Usage)
		spending.Update(e.Result.Usage)
		s.taken = append(s.taken, takenTurn{e.Session.ID, outer, e.Result.Usage, r.takes})
		if err := spent.check(s.now, hasGrace(e)); err != nil {
			return err
		}
		if err := r.act(env); err != nil || e.Schema == nil {
			return err
		}
		shape, err := schema.Compile(e.Schema)
		if err == nil {
			e.Result.Value, err = shape.Extract(r.text)
		}
		if err != nil {
			return failure.New(failure.Schema, "the answer does not fit the schema: %v", err)
		}
		return nil
	}
	spent.cut(p, s.now)
	s.hold(p, e, r.calls)
	return nil
}

// A takenTurn is what one finished turn has spent.
type takenTurn struct {
	session string
	call    *spending
	usage   event.Usage
	took    time.Duration
}

func (s *simulator) liveUsage(e *effect.LiveUsage, call *spending) effect.LiveUsageResult {
	result := effect.LiveUsageResult{Seconds: (s.now - call.began).Seconds()}
	for _, turn := range s.taken {
		inCall := slices.Contains(slices.Collect(turn.call.chain), call)
		if slices.Contains(e.Sessions, turn.session) || len(e.Sessions) == 0 && inCall {
			result.Usage.Add(turn.usage)
			result.TurnSeconds += turn.took.Seconds()
		}
	}
	return result
}

func (s *simulator) exec(p *pending, e *effect.Exec) error {
	env, err := s.envs.find(e.Env)
	if err != nil {
		return err
	}
	if e.Verify != nil {
		env = env.forVerify(e.Verify)
	}
	command := e.Command()
	var found *script
	if i := slices.IndexFunc(s.commands, func(c commandScript) bool { return strings.Contains(command, c.part) }); i >= 0 {
		found = s.commands[i].script
	}
	r, err := s.answer(p, found, s.record(&s.execs, starlark.StringDict{
		"command": starlark.String(command), "vars": stringDict(e.Vars), "workdir": starlark.String(env.workdir()), "files": env.dict(),
		"item": starlark.String(p.step.Item), "housekeeping": starlark.Bool(p.step.Housekeeping),
	}))
	if err != nil {
		return err
	}
	if r == nil {
		return s.abort(p.step, fmt.Errorf("a command has no reply; add commands = {%q: 0} to run()", command))
	}
	p.finish = func() error {
		e.Result = effect.NewExecResult(r.status, r.text, r.stderr, "")
		e.Result.Seconds = new(r.takes.Seconds())
		return r.act(env)
	}
	if p.limit(s.now, e.Timeout) { // on a timeout, the reply's text is the output so far
		e.Result = effect.NewExecResult(effect.StatusCut, r.text, r.stderr, "")
	}
	return nil
}

func (s *simulator) ask(p *pending, e *effect.Ask, spent *spending) error {
	r, err := s.answer(p, &s.human, s.record(&s.questions, starlark.StringDict{"text": starlark.String(e.Text), "options": interp.StringList(e.Options)}))
	if r == nil {
		e.Result.Away = true
		return err
	}
	e.Result.Text = r.text
	p.finish = func() error { return r.act(s.envs[effect.Workspace]) }
	p.limit(s.now, e.Timeout)
	for a := range spent.chain {
		a.began += p.due - s.now // time spent waiting for a person counts against no budget
	}
	return nil
}

// answer takes a script's next reply, and makes p last as long as the reply takes. It returns nil if there is none.
func (s *simulator) answer(p *pending, from *script, request starlark.Value) (*reply, error) {
	r, err := from.next(s.thread, request)
	if err != nil {
		return nil, s.abort(p.step, err)
	}
	if r != nil {
		p.due += r.takes
	}
	return r, nil
}

// record adds a request to a list that the test can look at later, and returns it.
func (s *simulator) record(list *[]starlark.Value, fields starlark.StringDict) starlark.Value {
	fields["at"] = starlark.Float(s.now.Seconds())
	request := starlarkstruct.FromStringDict(starlark.String("request"), fields)
	*list = append(*list, request)
	return request
}

// maxSteps ends a flow that its scripts would let run for ever.
const maxSteps = 100_000

// A pending step waits for the virtual clock.
type pending struct {
	step   effect.Step
	due    time.Duration
	finish func() error // does the step's work, when it is due

	interrupted bool
}

func (p *pending) fail(at time.Duration, err error) {
	p.due = at
	p.finish = func() error { return err }
}

// limit makes p fail if it would take longer than timeout, and reports whether it did. A timeout of 0 is none.
func (p *pending) limit(now, timeout time.Duration) bool {
	if timeout == 0 || p.due <= now+timeout {
		return false
	}
	p.fail(now+timeout, failure.New(failure.Timeout, "no answer within %s", timeout))
	return true
}

// Start implements [effect.Queue].
func (s *simulator) Start(step effect.Step) {
	p := &pending{step: step, due: s.now, finish: func() error { return nil }}
	s.board.Touch(step.Item)
	err := s.count(step)
	if err == nil {
		err = s.schedule(p)
	}
	if err != nil {
		p.fail(s.now, err)
	}
	s.pending = append(s.pending, p)
}

// Interrupt implements [effect.Queue].
func (s *simulator) Interrupt(id string, cause error) {
	for _, p := range s.pending {
		if _, outlasts := p.step.Effect.(*effect.Outcome); p.step.ID == id && !outlasts {
			p.interrupted = true
			p.fail(s.now, cause)
		}
	}
}

// Next implements [effect.Queue]. Of the steps that are due first, it takes the
// one that started first.
func (s *simulator) Next() (string, error) {
	p := s.first()
	s.pending = slices.DeleteFunc(s.pending, func(other *pending) bool { return other == p })
	s.now = max(s.now, p.due)
	return p.step.ID, p.finish()
}

// Tell implements [effect.Queue].
func (s *simulator) Tell(step effect.Step) error {
	if printed, ok := step.Effect.(*effect.Print); ok {
		s.printed = append(s.printed, printed.Text)
	}
	return s.count(step)
}

func (s *simulator) count(step effect.Step) error {
	s.steps++
	if s.steps > maxSteps {
		return s.abort(step, fmt.Errorf("the flow is still going after %d effects; give run() a budget=, or a script that lets it end", maxSteps))
	}
	return nil
}

// abort ends the run because the test itself is at fault. The test then fails, whatever fails= says.
func (s *simulator) abort(step effect.Step, err error) error {
	// An error from a test's own function has its own call stack, which wrapping would hide.
	if _, located := errors.AsType[*starlark.EvalError](err); !located && step.Where != "" {
		err = fmt.Errorf("%w\nfor the %s at %s", err, step.Effect.Op(), step.Where)
	}
	s.fault = cmp.Or(s.fault, err)
	return effect.Fatal(s.fault)
}

// hold keeps a turn from ending until the flow has answered those of its scripted calls that it has a hook or a tool for.
func (s *simulator) hold(p *pending, e *effect.Turn, calls []effect.Hook) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(call effect.Hook) bool {
		return !slices.Contains(e.Extensions.Moments, call.Moment) && (call.Moment != effect.ToolCall || len(e.Extensions.Tools) == 0)
	})
	delete(s.held, e.Session.ID)
	if len(calls) > 0 {
		s.held[e.Session.ID] = &heldTurn{p, p.due, calls}
		p.due = never
	}
}

func (s *simulator) listen(p *pending, e *effect.Listen) {
	c := s.held[e.Session]
	p.due = never
	if c == nil {
		return
	}
	if e.Verdict.Ticket != "" {
		var said starlark.Value = starlark.None
		if e.Verdict.Text != nil {
			said = starlark.String(*e.Verdict.Text)
		}
		s.record(&s.verdicts, starlark.StringDict{"moment": starlark.String(c.calls[0].Moment), "block": starlark.Bool(e.Verdict.Block), "text": said})
		c.calls = c.calls[1:]
	}
	if len(c.calls) == 0 {
		c.pending.due = max(s.now, c.due)
	} else {
		p.due = s.now
		e.Result = c.calls[0]
	}
}

// A heldTurn is a turn that cannot end until the flow has answered its hook and tool calls.
type heldTurn struct {
	*pending
	due   time.Duration
	calls []effect.Hook
}

const never = time.Duration(math.MaxInt64)

// refuse makes the test fail, whatever fails= says.
func (s *simulator) refuse(err error) error {
	s.fault = fmt.Errorf("run: %s", err.Error())
	return s.fault
}

func (s *simulator) result(value []byte, fault *interp.Error) (_ starlark.Value, err error) {
	workspace := s.envs[effect.Workspace]
	fields := starlark.StringDict{
		"error": starlark.None, "seconds": starlark.Float(s.now.Seconds()), "printed": interp.StringList(s.printed),
		"turns": starlark.NewList(s.turns), "commands": starlark.NewList(s.execs),
		"questions": starlark.NewList(s.questions), "steers": starlark.NewList(s.steers), "calls": starlark.NewList(s.verdicts),
		"files": workspace.dict(), "envs": s.envs.others(), "failures": interp.StringList(s.failures),
		"commits": interp.StringList(workspace.repo.log()), "branches": workspace.repo.branches(),
		"comments": starlark.NewList(s.forge.comments), "published": starlark.NewList(s.forge.published), "pulls": s.forge.allPulls(),
		"board": s.boardDict(),
	}
	if fault != nil {
		value = fault.Value
		fields["error"] = starlark.String(errorText(fault))
	}
	fields["value"], err = interp.FromJSON(s.thread, value)
	return starlarkstruct.FromStringDict(starlark.String("result"), fields), err
}

// boardDict returns the items of work by name, in the board's order.
func (s *simulator) boardDict() *starlark.Dict {
	s.board.Finish()
	items := new(starlark.Dict)
	for _, item := range s.board.Board(0).Items {
		fields := starlark.StringDict{
			"title": starlark.String(item.Title), "parent": starlark.String(item.Parent), "phase": starlark.Bool(item.Phase),
			"state": starlark.String(item.State), "status": starlark.String(item.Status), "winner": starlark.Bool(item.Winner),
			"seconds": starlark.Float(item.Seconds), "turns": starlark.MakeInt(item.Turns), "cost": starlark.Float(0),
		}
		if item.Cost != nil {
			fields["cost"] = starlark.Float(*item.Cost)
		}
		_ = items.SetKey(starlark.String(item.Name), starlarkstruct.FromStringDict(starlark.String("item"), fields)) // a string can be hashed
	}
	return items
}

func (s *simulator) clock() time.Time { return time.Unix(startTime, 0).Add(s.now) }

// A spending is a budget on the virtual clock, and what has been spent of it. The run, each call and each turn have one.
type spending struct {
	parent *spending
	limits budget.Limits
	meter  *budget.Meter     // stopped, so that it judges only the readings given to it and never the real clock
	mark   func(error) error // says what a spent budget ends: the run, the call, or only the turn
	began  time.Duration
	usage  event.Usage
}

func newSpending(parent *spending, owner string, limits budget.Limits, now time.Duration, mark func(error) error) *spending {
	a := &spending{parent: parent, limits: limits, meter: budget.NewMeter(nil, owner, limits), mark: mark, began: now}
	a.meter.Stop()
	return a
}

func (a *spending) chain(yield func(*spending) bool) {
	for a != nil && yield(a) {
		a = a.parent
	}
}

func (a *spending) add(usage event.Usage) {
	for a := range a.chain {
		a.usage.Add(usage)
	}
}

// check returns the error of the outermost budget that is used up, or nil. With onlyHard, it passes over graceful budgets.
func (a *spending) check(now time.Duration, onlyHard bool) (err error) {
	for a := range a.chain {
		reading := budget.Spent{Output: a.usage.Output, Elapsed: now - a.began}
		if a.usage.Cost != nil {
			reading.Cost = *a.usage.Cost
		}
		if spent := a.judge(reading); spent != nil && (a.limits.Hard || !onlyHard) {
			err = spent
		}
	}
	return err
}

func (a *spending) judge(reading budget.Spent) error {
	a.meter.CarryOver(reading, nil)
	if err := a.meter.Check(); err != nil {
		return a.mark(err)
	}
	return nil
}

// hasGrace reports whether a graceful budget lets the turn finish. A goal turn could go on without end, so it does not.
func hasGrace(turn *effect.Turn) bool {
	_, isGoal := plugin.Turn{Prompt: turn.Prompt}.Goal()
	return !isGoal
}

// cut makes p fail at a budget's deadline if that comes before p is due. A turn with grace outlasts a graceful deadline.
func (a *spending) cut(p *pending, now time.Duration) {
	turn, isTurn := p.step.Effect.(*effect.Turn)
	mayFinish := isTurn && hasGrace(turn)
	for a := range a.chain {
		if limit := a.limits.Duration; limit != nil && a.began+*limit <= p.due && (a.limits.Hard || !mayFinish) {
			p.fail(max(now, a.began+*limit), a.judge(budget.Spent{Elapsed: *limit}))
		}
	}
}
