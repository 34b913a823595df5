package flowtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// dawn is what now() gives at the start of a run: 2030-01-01, at midnight UTC.
const dawn = 1_893_456_000

// A stage is the world of one run(). It is an [effect.Queue].
type stage struct {
	thread   *starlark.Thread // the test's, which waits in run()
	agents   map[string]*script
	commands []commandScript
	human    script
	places   places
	accounts map[string]*account // by call
	callers  map[string]*caller  // by session

	now     time.Duration
	pending []*pending
	steps   int
	fault   error

	sessions                                  map[string]int // numbered from 1, by their first turns
	turns, execs, questions, steers, verdicts []starlark.Value
	printed, failures                         []string
}

type commandScript struct {
	part string // of the commands that it answers
	*script
}

// plan decides when p ends and what it then does.
func (s *stage) plan(p *pending) (err error) {
	account := s.accounts[p.step.Call]
	switch e := p.step.Effect.(type) {
	case *effect.Turn:
		return s.turn(p, e, account)
	case *effect.Ask:
		return s.ask(p, e, account)
	case *effect.Enter:
		s.accounts[p.step.ID] = newAccount(account, "call", e.Budget, s.now, func(err error) error { return effect.EndCall(p.step.ID, err) })
	case *effect.Halt:
		return failure.New(failure.Failed, "%s", e.Message)
	case *effect.Now:
		e.Result = time.Unix(dawn, 0).Add(s.now)
	case *effect.UsageQuery:
		e.Result = effect.UsageResult{Usage: account.usage, Seconds: (s.now - account.began).Seconds()}
	case *effect.Steer:
		s.record(&s.steers, starlark.StringDict{"text": starlark.String(e.Text), "session": starlark.MakeInt(s.sessions[e.Session])})
	case *effect.Listen:
		s.listen(p, e)
	case *effect.Leave, *effect.Close, *effect.Quota:
	case *effect.Sleep:
		p.due += e.For
		account.cut(p, s.now)
	case *effect.Exec:
		err = s.exec(p, e)
		account.cut(p, s.now)
	default:
		p.finish = func() error { return s.places.do(e) }
		account.cut(p, s.now)
	}
	return err
}

func (s *stage) turn(p *pending, e *effect.Turn, outer *account) error {
	account := newAccount(outer, "turn", e.Budget, s.now, func(err error) error { return err })
	place, err := s.places.find(e.Session.Env)
	if err != nil {
		return err
	}
	if err := account.spent(s.now, false); err != nil {
		return err
	}
	if s.sessions[e.Session.ID] == 0 {
		s.sessions[e.Session.ID] = len(s.sessions) + 1
	}
	r, err := s.answer(p, s.agents[e.Session.Role], s.record(&s.turns, starlark.StringDict{
		"role": starlark.String(e.Session.Role), "session": starlark.MakeInt(s.sessions[e.Session.ID]), "prompt": starlark.String(e.Prompt),
		"workdir": starlark.String(place.workdir()), "files": place.dict(),
	}))
	if err == nil && r == nil {
		err = s.abort(p.step, fmt.Errorf("%s has no reply; add agents = {%[1]q: …} to run()", e.Session.Role))
	}
	if err != nil {
		return err
	}
	p.finish = func() error {
		e.Result = effect.TurnResult{Text: r.text, Usage: event.Usage{Output: r.tokens, Cost: &r.cost}}
		account.add(e.Result.Usage)
		if err := account.spent(s.now, hasGrace(e)); err != nil {
			return err
		}
		if err := r.act(place); err != nil || e.Schema == nil {
			return err
		}
		shape, err := schema.Compile(e.Schema)
		if err == nil {
			e.Result.Value, err = shape.Extract(r.text)
		}
		if err != nil {
			return failure.New(failure.Schema, "%v", err)
		}
		return nil
	}
	account.cut(p, s.now)
	s.hold(p, e, r.calls)
	return nil
}

func (s *stage) exec(p *pending, e *effect.Exec) error {
	place, err := s.places.find(e.Env)
	if err != nil {
		return err
	}
	if e.Verify != nil {
		place = place.apart(e.Verify)
	}
	command := e.Command()
	var found *script
	if i := slices.IndexFunc(s.commands, func(c commandScript) bool { return strings.Contains(command, c.part) }); i >= 0 {
		found = s.commands[i].script
	}
	r, err := s.answer(p, found, s.record(&s.execs, starlark.StringDict{
		"command": starlark.String(command), "vars": stringDict(e.Vars), "workdir": starlark.String(place.workdir()), "files": place.dict(),
	}))
	if err == nil && r == nil {
		err = s.abort(p.step, fmt.Errorf("a command has no reply; add commands = {%q: 0} to run()", command))
	}
	if err != nil {
		return err
	}
	p.finish = func() error {
		e.Result = effect.NewExecResult(r.status, r.text, r.stderr, "")
		return r.act(place)
	}
	if p.limit(s.now, e.Timeout) { // the reply stands for its output so far
		e.Result = effect.NewExecResult(effect.StatusCut, r.text, r.stderr, "")
	}
	return nil
}

func (s *stage) ask(p *pending, e *effect.Ask, account *account) error {
	r, err := s.answer(p, &s.human, s.record(&s.questions, starlark.StringDict{"text": starlark.String(e.Text), "options": stringList(e.Options)}))
	if e.Result.Away = r == nil; r == nil {
		return err
	}
	e.Result.Text = r.text
	p.finish = func() error { return r.act(s.places.workspace()) }
	p.limit(s.now, e.Timeout)
	for a := range account.chain {
		a.began += p.due - s.now // no budget counts a person's time
	}
	return nil
}

// answer takes a script's next reply, if any, and makes p last as long as that.
func (s *stage) answer(p *pending, from *script, request starlark.Value) (*reply, error) {
	if from == nil {
		return nil, nil
	}
	r, err := from.next(s.thread, request)
	if err != nil {
		return nil, s.abort(p.step, err)
	}
	if r != nil {
		p.due += r.takes
	}
	return r, nil
}

// record notes a request, for the test to look at later.
func (s *stage) record(list *[]starlark.Value, fields starlark.StringDict) starlark.Value {
	fields["at"] = starlark.Float(s.now.Seconds())
	request := starlarkstruct.FromStringDict(starlark.String("request"), fields)
	*list = append(*list, request)
	return request
}
