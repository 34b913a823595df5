package interp

import (
	"encoding/json"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// An actor is an agent as one call of a flow has it.
type actor struct {
	AgentInfo
	role   string // in the run's own flow
	grant  grant.Grant
	skills effect.Skills
	hooks  *hooks // shared with those derived from it
}

// as returns the agent with what a flow declares for a role, and no hooks.
func (a actor) as(f *Flow, role decl.Role) actor {
	a.grant, a.skills, a.hooks = role.Grant, effect.Skills{Flow: f.Path, Refs: role.Skills}, newHooks()
	return a
}

func newAgent(name string, a actor, workspace envArg) *object {
	return &object{kind: "agent", handle: a, attrs: starlark.StringDict{
		"role":   starlark.String(name),
		"cli":    starlark.String(a.CLI),
		"model":  starlark.String(a.Model),
		"effort": starlark.String(a.Effort),
		"on":     builtin("on", a.on),
		"tool":   builtin("tool", a.offer),
		"quota":  builtin("quota", a.quota),
		"session": builtin("session", func(c call) (starlark.Value, error) {
			env := workspace
			if err := c.unpackKeywords(0, "env??", &env); err != nil {
				return nil, err
			}
			return newSession(c, a, env).object(), nil
		}),
		"derive": builtin("derive", func(c call) (starlark.Value, error) {
			derived := a
			wanted, err := readGrant(c, "skills??", (*stringList)(&derived.skills.Refs))
			if err != nil {
				return nil, err
			}
			for _, ref := range derived.skills.Refs {
				if !slices.Contains(a.skills.Refs, ref) {
					return nil, c.errorf("%s has no skill %q, and a derived agent is never given more", name, ref)
				}
			}
			if derived.grant, err = a.grant.Narrow(wanted); err != nil {
				return nil, c.errorf("%w", err)
			}
			return newAgent(name, derived, workspace), nil
		}),
		"turn": builtin("turn", func(c call) (starlark.Value, error) {
			env := workspace
			turn, err := unpackTurn(c, "env??", &env)
			if err != nil {
				return nil, err
			}
			turn.Last = true
			return newSession(c, a, env).take(c, turn)
		}),
	}}
}

// unpackTurn reads (prompt, schema=, budget=), and more of the caller's.
func unpackTurn(c call, more ...any) (*effect.Turn, error) {
	turn := &effect.Turn{}
	var shape *starlark.Dict
	err := c.unpackKeywords(1, append([]any{"prompt", &turn.Prompt, "schema??", &shape, "budget??", (*turnBudget)(&turn.Budget)}, more...)...)
	if err == nil {
		err = checkPrompt(c, turn.Prompt)
	}
	if err == nil && shape != nil {
		turn.Schema, _, err = compileSchema(c, shape)
	}
	return turn, err
}

func checkPrompt(c call, prompt string) error {
	switch {
	case len(prompt) > maxPrompt:
		return raise(failure.Limit, "the prompt has %d bytes and the limit is 16 MiB; write it to a file and name that", len(prompt))
	case strings.TrimSpace(prompt) == "":
		return c.errorf("the prompt is empty")
	}
	return nil
}

func compileSchema(c call, shape starlark.Value) (json.RawMessage, *schema.Schema, error) {
	raw, err := toJSON(c.thread, shape)
	if err != nil {
		return nil, nil, c.errorf("bad schema: %w", err)
	}
	compiled, err := schema.Compile(raw)
	if err != nil {
		return nil, nil, c.errorf("%w", err)
	}
	return raw, compiled, nil
}

// turnBudget is hard unless it says otherwise: a graceful limit could never end
// the one turn that it covers.
type turnBudget budget.Limits

func (b *turnBudget) Unpack(v starlark.Value) error {
	b.Hard = bool(v.Truth())
	return (*limitsArg)(b).Unpack(v)
}

// limitsArg unpacks a dict with the keys and values that -b takes.
type limitsArg budget.Limits

func (b *limitsArg) Unpack(v starlark.Value) error {
	var entries dictOf[starlark.Value]
	if err := entries.Unpack(v); err != nil {
		return err
	}
	for _, entry := range entries {
		text := plain(entry.value)
		switch entry.value.(type) {
		case starlark.NoneType:
			continue
		case starlark.Bool:
			text = strings.ToLower(text)
		}
		if err := (*budget.Limits)(b).Set(entry.name, budget.Decimal(text)); err != nil {
			return err
		}
	}
	return nil
}

func newUsage(usage event.Usage) *object {
	var cost starlark.Value = starlark.None
	if usage.Cost != nil {
		cost = starlark.Float(*usage.Cost)
	}
	return newObject("usage", starlark.StringDict{
		"input_tokens":       starlark.MakeInt64(usage.Input),
		"output_tokens":      starlark.MakeInt64(usage.Output),
		"cache_read_tokens":  starlark.MakeInt64(usage.CacheRead),
		"cache_write_tokens": starlark.MakeInt64(usage.CacheWrite),
		"cost":               cost,
	})
}
