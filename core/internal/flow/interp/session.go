package interp

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A session is the flow's side of a conversation.
type session struct {
	effect.Session
	env    envArg
	actor  actor
	value  *object
	turns  int  // how many turns have begun
	busy   bool // a turn is running
	closed bool

	parent      *session
	parentTurns int // the parent's turns at the time of the fork

	formerIDs []string // those that it had before it moved
	answered  bool     // a turn under its present ID has ended well
	frozen    bool     // its conversation must stay as it is, so its next turn moves it
}

func newSession(c invocation, a actor, env envArg) *session {
	return &session{Session: effect.Session{ID: branchOf(c.thread).newSessionID(), Role: a.role, Env: env.name()}, env: env, actor: a}
}

func (b *branch) newSessionID() string {
	b.sessions++
	return b.path + "/" + strconv.Itoa(b.sessions)
}

func (s *session) object() *object {
	if s.value != nil {
		return s.value // so that a hook's session compares equal to the flow's
	}
	s.value = newObject("session", starlark.StringDict{
		"turn":  builtin("turn", s.turn),
		"fork":  builtin("fork", s.fork),
		"steer": builtin("steer", s.steer),
		"close": builtin("close", s.close),
		"usage": builtin("usage", s.usage),
	})
	s.value.handle = s
	if s.actor.foreign {
		s.value.attrs["keep"] = builtin("keep", s.keep)
	}
	return s.value
}

func (s *session) turn(c invocation) (starlark.Value, error) {
	env := s.env
	turn, err := unpackTurn(c, "env??", &env)
	switch {
	case err != nil:
		return nil, err
	case s.closed:
		return nil, c.errorf("the session is closed; start another with session()")
	case s.busy:
		return nil, c.errorf("the session is in a turn already; give each branch a session or a fork() of its own")
	case s.turns == 0 && s.parent != nil && s.parent.turns != s.parentTurns:
		// A CLI copies the history as it is at the fork's first turn.
		return nil, c.errorf("the session that this is a fork of has gone on since; give a fork its first turn before that")
	}
	s.busy = true // also while the move waits
	err = s.moveTo(c, env)
	s.busy = false
	if err != nil {
		return nil, err
	}
	return s.runTurn(c, turn)
}

func (s *session) fork(c invocation) (starlark.Value, error) {
	env := s.env
	err := c.unpackKeywords(0, "env??", &env)
	switch {
	case err != nil:
		return nil, err
	case s.turns == 0 && !s.Moved:
		return nil, c.errorf("the session has had no turn, so there is nothing to fork; use session()")
	case s.busy:
		return nil, c.errorf("the session is in a turn; fork it before or after")
	}
	fork := newSession(c, s.actor, env)
	fork.Parent = s.holder()
	fork.Wish = s.Wish
	if !s.freezeForFork(c) {
		fork.parent = s
		fork.parentTurns = s.turns
	}
	return fork.object(), nil
}

// steer(text, interrupt=) sends a message into the session's running turn, so it must be called from another branch.
func (s *session) steer(c invocation) (starlark.Value, error) {
	steer := &effect.Steer{Session: s.ID}
	if err := c.unpackKeywords(1, "text", &steer.Text, "interrupt?", &steer.Cut); err != nil {
		return nil, err
	}
	if err := checkPrompt(c, steer.Text); err != nil {
		return nil, err
	}
	if !s.busy {
		return nil, raise(failure.Failed, "steer: the session has no running turn to speak into")
	}
	return starlark.None, perform(c, steer)
}

func (s *session) close(c invocation) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	if s.busy {
		return nil, c.errorf("the session is in a turn; race() can interrupt that")
	}
	return starlark.None, s.end(c, true)
}

// runTurn takes one turn, with the hooks before and after it. A turn marked Last also ends the session.
func (s *session) runTurn(c invocation, turn *effect.Turn) (starlark.Value, error) {
	last := turn.Last
	turn.Session = s.Session
	turn.Last = last && s.actor.hooks.on[turnStop] == nil // a stop hook may ask for more turns
	s.busy = true
	result, err := s.converse(c, turn)
	s.busy = false
	if last && (err == nil || catchable(c, err)) {
		errEnd := s.end(c, !turn.Last)
		err = cmp.Or(err, errEnd)
	}
	if err != nil {
		return nil, err
	}
	value, err := FromJSON(c.thread, result.Value)
	return newObject("answer", starlark.StringDict{"text": starlark.String(result.Text), "value": value, "usage": newUsage(result.Usage)}), err
}

// converse sends the prompt, and another each time the stop hook blocks. It returns the last answer and the total usage.
func (s *session) converse(c invocation, turn *effect.Turn) (whole effect.TurnResult, err error) {
	if turn.Prompt, err = s.submit(c, turn.Prompt); err != nil {
		return whole, err
	}
	s.turns++
	if s.turns == 1 && !turn.Last {
		frame := branchOf(c.thread).frame
		frame.sessions = append(frame.sessions, s)
	}
	limits := turn.Budget
	for again := 0; ; again++ {
		if err := s.exchange(c, turn); err != nil {
			if fault := errorOf(err); again > 0 && fault.Failure.Kind == failure.Budget && catchable(c, err) {
				fault.Failure = failure.New(failure.Budget, "the turn's budget is spent (%s) after %d block(s) of the stop hook", limits, again)
				return whole, fault
			}
			return whole, err
		}
		s.answered = true
		whole.Text = turn.Result.Text
		whole.Value = turn.Result.Value
		whole.Usage.Add(turn.Result.Usage)
		if turn.Last {
			return whole, nil
		}
		v, err := s.fire(c, turnStop, starlark.StringDict{"said": starlark.String(whole.Text), "again": starlark.MakeInt(again)})
		if err != nil || !v.block {
			return whole, err
		}
		if strings.TrimSpace(v.reason) == "" {
			return whole, c.errorf("the stop hook blocked with no reason, which would be the next prompt")
		}
		turn = &effect.Turn{Session: s.Session, Prompt: v.reason, Schema: turn.Schema, Budget: remainder(turn.Budget, turn.Result)}
		if err := checkPrompt(c, turn.Prompt); err != nil {
			return whole, err
		}
	}
}

// submit fires the hooks that come before a turn, and returns the prompt with the context that they add.
func (s *session) submit(c invocation, prompt string) (_ string, err error) {
	var start verdict
	if s.turns == 0 {
		if start, err = s.fire(c, sessionStart, nil); err != nil {
			return "", err
		}
	}
	submitted, err := s.fire(c, promptSubmit, starlark.StringDict{"prompt": starlark.String(prompt)})
	if err != nil {
		return "", err
	}
	if submitted.block {
		return "", raise(failure.Denied, "a hook refused the prompt: %s", cmp.Or(submitted.reason, "it gave no reason"))
	}
	parts := []string{start.context, prompt, submitted.context}
	if _, isGoal := (plugin.Turn{Prompt: prompt}).Goal(); isGoal { // a CLI knows a goal only by the word at the start of the prompt
		parts[0], parts[1] = parts[1], parts[0]
	}
	prompt = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	return prompt, checkPrompt(c, prompt)
}

// remainder returns what is left of a turn's budget after one of its prompts.
func remainder(limits budget.Limits, used effect.TurnResult) budget.Limits {
	if limits.Duration != nil {
		limits.Duration = new(max(0, *limits.Duration-time.Duration(used.Seconds*float64(time.Second))))
	}
	if limits.Cost != nil && used.Usage.Cost != nil {
		limits.Cost = new(max(0, *limits.Cost-*used.Usage.Cost))
	}
	if limits.OutputTokens != nil {
		limits.OutputTokens = new(max(0, *limits.OutputTokens-used.Usage.Output))
	}
	if limits.Quota != nil {
		limits.Quota = new(max(0, *limits.Quota-used.Quota))
	}
	return limits
}

// exchange gives the CLI one prompt. If the CLI may call hooks or tools, a second branch
// listens for those calls, so that each is recorded and replayed like any other effect.
func (s *session) exchange(c invocation, turn *effect.Turn) error {
	turn.Extensions = s.actor.extensions()
	work := func(c invocation) error {
		c.grant = s.actor.grant
		return perform(c, turn)
	}
	if !turn.Extensions.Listens() {
		return work(c)
	}
	position := c.where()
	jobOf := func(body func(invocation) error) job {
		return job{fn: builtin(c.name, func(inner invocation) (starlark.Value, error) {
			inner.position = position
			return starlark.None, body(inner)
		})}
	}
	err := gather(c, []job{jobOf(work), jobOf(s.listen)}, 0, func(_ int, ended *branch) (bool, error) { return true, ended.fault.orNil() })
	if err != nil {
		branchOf(c.thread).lastFailure = errorOf(err).Origin
	}
	return err
}

// listen serves the CLI's calls, one at a time, until it is cancelled.
func (s *session) listen(c invocation) error {
	for next := (&effect.Listen{Session: s.ID}); ; {
		if err := perform(c, next); err != nil {
			return err
		}
		answer, err := s.serve(c, next.Result)
		if err != nil {
			return err
		}
		answer.Ticket = next.Result.Ticket
		next = &effect.Listen{Session: s.ID, Verdict: answer}
	}
}

func (s *session) serve(c invocation, hook effect.Hook) (_ effect.Verdict, err error) {
	fields := starlark.StringDict{}
	for name, raw := range hook.Fields {
		if fields[name], err = FromJSON(c.thread, raw); err != nil {
			return effect.Verdict{}, err
		}
	}
	if hook.Moment != effect.ToolCall {
		v, err := s.fire(c, hook.Moment, fields)
		if v.block {
			v.answer = new(cmp.Or(v.reason, "the flow does not allow this"))
		}
		return effect.Verdict{Block: v.block, Text: v.answer}, err
	}
	if t, offered := s.actor.hooks.tools[Str(fields["tool"])]; offered {
		return t.use(c, fields["input"])
	}
	return effect.Verdict{Block: true, Text: new("there is no such tool")}, nil
}

// end closes the session and fires its session_end hook, once. If its CLI is still running, end stops that first.
func (s *session) end(c invocation, running bool) error {
	open := s.turns > 0 && !s.closed
	s.closed = true
	if !open {
		return nil
	}
	if running {
		if err := perform(c, &effect.Close{Session: s.ID}); err != nil {
			return err
		}
	}
	_, err := s.fire(c, sessionEnd, nil)
	return err
}

// fire calls the session's hook for a moment, if it has one.
func (s *session) fire(c invocation, name string, fields starlark.StringDict) (verdict, error) {
	fn := s.actor.hooks.on[name]
	if fn == nil {
		return verdict{}, nil
	}
	attrs := starlark.StringDict{"moment": starlark.String(name), "session": s.object()}
	maps.Copy(attrs, fields)
	returned, err := starlark.Call(c.thread, fn, starlark.Tuple{newObject(name, attrs)}, nil)
	if err != nil || returned == starlark.None {
		return verdict{}, err
	}
	c.name = "the " + name + " hook " + fn.Name()
	return readVerdict(c, returned, moments[name].answers)
}
