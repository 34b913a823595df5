package flowtest

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
)

const never = time.Duration(math.MaxInt64)

// A caller is a turn that cannot end before the flow has answered its calls.
type caller struct {
	*pending
	due   time.Duration
	calls []effect.Hook
}

// readCalls takes dicts such as {"moment": "pre_tool_use", "command": "ls"}.
func readCalls(thread *starlark.Thread, list *starlark.List) (calls []effect.Hook, err error) {
	for item := range list.Elements() {
		encoded, err := text(thread, item)
		call := effect.Hook{Ticket: "a call"}
		if err != nil || json.Unmarshal([]byte(encoded), &call.Fields) != nil || json.Unmarshal(call.Fields["moment"], &call.Moment) != nil {
			return nil, fmt.Errorf(`reply: calls: got %s, want a dict with a "moment" and that moment's fields`, item)
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// hold keeps a turn going while it has calls that the flow listens for.
func (s *stage) hold(p *pending, e *effect.Turn, calls []effect.Hook) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(call effect.Hook) bool {
		return !slices.Contains(e.Kit.Moments, call.Moment) && (call.Moment != effect.ToolCall || len(e.Kit.Tools) == 0)
	})
	if delete(s.callers, e.Session.ID); len(calls) > 0 {
		s.callers[e.Session.ID], p.due = &caller{p, p.due, calls}, never
	}
}

func (s *stage) listen(p *pending, e *effect.Listen) {
	c := s.callers[e.Session]
	if p.due = never; c == nil {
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
		p.due, e.Result = s.now, c.calls[0]
	}
}
