package interp

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// take is one turn, from the hooks before it to those after.
func (s *session) take(c call, turn *effect.Turn) (starlark.Value, error) {
	last := turn.Last
	turn.Session, turn.Last = s.Session, last && s.actor.hooks.on[turnStop] == nil
	s.busy = true
	result, err := s.converse(c, turn)
	if s.busy = false; last && (err == nil || catchable(c, err)) {
		err = cmp.Or(err, s.end(c, !turn.Last))
	}
	if err != nil {
		return nil, err
	}
	value, err := fromJSON(c.thread, result.Value)
	if err != nil {
		return nil, err
	}
	return newObject("answer", starlark.StringDict{"text": starlark.String(result.Text), "value": value, "usage": newUsage(result.Usage)}), nil
}

// converse goes on for as long as the stop hook blocks.
func (s *session) converse(c call, turn *effect.Turn) (whole effect.TurnResult, err error) {
	if turn.Prompt, err = s.submit(c, turn.Prompt); err != nil {
		return whole, err
	}
	if s.turns++; s.turns == 1 && !turn.Last {
		frame := branchOf(c.thread).frame
		frame.sessions = append(frame.sessions, s)
	}
	for again, limits := 0, turn.Budget; ; again++ {
		if err := s.exchange(c, turn); err != nil {
			if fault := errorOf(err); again > 0 && fault.Failure.Kind == failure.Budget && catchable(c, err) {
				fault.Failure = failure.New(failure.Budget, "the turn's budget is spent (%s) after %d block(s) of the stop hook", limits, again)
				return whole, fault
			}
			return whole, err
		}
		whole.Text, whole.Value = turn.Result.Text, turn.Result.Value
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

// submit returns the prompt with the context that hooks add.
func (s *session) submit(c call, prompt string) (_ string, err error) {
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
	if _, isGoal := (plugin.Turn{Prompt: prompt}).Goal(); isGoal { // whose word must come first
		parts[0], parts[1] = parts[1], parts[0]
	}
	prompt = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	return prompt, checkPrompt(c, prompt)
}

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

// exchange gives the CLI one prompt. If the CLI may call back, a second branch
// listens, so each call is recorded and replayed like any other effect.
func (s *session) exchange(c call, turn *effect.Turn) error {
	if turn.Kit = s.actor.kit(); !turn.Kit.Listens() {
		return perform(c.under(s.actor.grant), turn)
	}
	site := c.where()
	branched := func(body func(call) error) job {
		return job{fn: builtin(c.name, func(inner call) (starlark.Value, error) {
			inner.site = site
			return starlark.None, body(inner)
		})}
	}
	work := branched(func(c call) error { return perform(c.under(s.actor.grant), turn) })
	err := gather(c, []job{work, branched(s.listen)}, 0, func(_ int, ended *branch) (bool, error) { return true, ended.fault.orNil() })
	if err != nil {
		branchOf(c.thread).lastFailure = errorOf(err).Origin
	}
	return err
}

// listen serves the CLI's calls, one at a time, until it is cancelled.
func (s *session) listen(c call) error {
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

func (s *session) serve(c call, hook effect.Hook) (_ effect.Verdict, err error) {
	fields := starlark.StringDict{}
	for name, raw := range hook.Fields {
		if fields[name], err = fromJSON(c.thread, raw); err != nil {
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
	if t, offered := s.actor.hooks.tools[plain(fields["tool"])]; offered {
		return t.use(c, fields["input"])
	}
	return effect.Verdict{Block: true, Text: new("there is no such tool")}, nil
}

// end tells the session's hook that it is over, once. With running, it also ends the CLI.
func (s *session) end(c call, running bool) error {
	begun := s.turns > 0 && !s.closed
	if s.closed = true; !begun {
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
