package interp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// An actor is an agent as one call of a flow sees it.
type actor struct {
	AgentInfo
	role    string // the agent's role in the run's own flow
	grant   grant.Grant
	skills  effect.Skills
	hooks   *hooks // shared with the agents that derive() makes from this one
	foreign bool   // a runner has the agent, and sees more of it than Starlark does
}

// as returns the agent in a role of f: with that role's grant and skills, and with no hooks.
func (a actor) as(f *Flow, role decl.Role) actor {
	a.grant = role.Grant
	a.foreign = f.Runner != nil
	a.skills = effect.Skills{Flow: f.Path, Refs: role.Skills}
	a.hooks = &hooks{on: map[string]starlark.Callable{}, tools: map[string]tool{}}
	return a
}

func newAgent(name string, a actor, workspace envArg) *object {
	made := &object{kind: "agent", handle: a, attrs: starlark.StringDict{
		"role":   starlark.String(name),
		"cli":    starlark.String(a.CLI),
		"model":  starlark.String(a.Model),
		"effort": starlark.String(a.Effort),
		"on":     builtin("on", a.on),
		"tool":   builtin("tool", a.offer),
		"quota":  builtin("quota", a.quota),
		"session": builtin("session", func(c invocation) (starlark.Value, error) {
			env := workspace
			var wish effect.Wish
			var kept string
			pairs := []any{"env??", &env, "model??", &wish.Model, "effort??", &wish.Effort}
			if a.foreign {
				pairs = append(pairs, "kept??", &kept)
			}
			if err := c.unpackKeywords(0, pairs...); err != nil {
				return nil, err
			}
			s := newSession(c, a, env)
			s.Wish = wish
			if kept != "" {
				return s.object(), s.goOnFrom(c, kept)
			}
			return s.object(), nil
		}),
		"derive": builtin("derive", func(c invocation) (starlark.Value, error) {
			derived := a
			wanted, err := readGrant(c, "skills??", (*stringsArg)(&derived.skills.Refs))
			if err != nil {
				return nil, err
			}
			for _, ref := range derived.skills.Refs {
				if !slices.Contains(a.skills.Refs, ref) {
					return nil, c.errorf("%s has no skill %q, and a derived agent is never given more", name, ref)
				}
			}
			derived.grant, err = a.grant.Narrow(wanted)
			if err != nil {
				return nil, c.errorf("%w", err)
			}
			return newAgent(name, derived, workspace), nil
		}),
		"turn": builtin("turn", func(c invocation) (starlark.Value, error) {
			env := workspace
			var wish effect.Wish
			turn, err := unpackTurn(c, "env??", &env, "model??", &wish.Model, "effort??", &wish.Effort)
			if err != nil {
				return nil, err
			}
			turn.Last = true
			s := newSession(c, a, env)
			s.Wish = wish
			return s.runTurn(c, turn)
		}),
	}}
	if a.foreign {
		made.attrs["account"] = starlark.String(a.Account)
		made.attrs["capabilities"] = StringList(a.Capabilities)
	}
	return made
}

// unpackTurn reads the arguments (prompt, schema=, budget=), and any further pairs that the caller gives.
func unpackTurn(c invocation, more ...any) (*effect.Turn, error) {
	turn := &effect.Turn{}
	var shape *starlark.Dict
	err := c.unpackKeywords(1, append([]any{"prompt", &turn.Prompt, "schema??", &shape, "budget??", (*turnBudget)(&turn.Budget)}, more...)...)
	if err != nil {
		return nil, err
	}
	if err := checkPrompt(c, turn.Prompt); err != nil {
		return nil, err
	}
	if shape != nil {
		turn.Schema, _, err = compileSchema(c, shape)
	}
	return turn, err
}

func checkPrompt(c invocation, prompt string) error {
	switch {
	case len(prompt) > maxPrompt:
		return raise(failure.Limit, "the prompt has %d bytes and the limit is 16 MiB; write it to a file and name that", len(prompt))
	case strings.TrimSpace(prompt) == "":
		return c.errorf("the prompt is empty")
	}
	return nil
}

func compileSchema(c invocation, shape starlark.Value) (json.RawMessage, *schema.Schema, error) {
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

func newUsage(usage event.Usage) *object {
	return newObject("usage", starlark.StringDict{
		"input_tokens":       starlark.MakeInt64(usage.Input),
		"output_tokens":      starlark.MakeInt64(usage.Output),
		"cache_read_tokens":  starlark.MakeInt64(usage.CacheRead),
		"cache_write_tokens": starlark.MakeInt64(usage.CacheWrite),
		"cost":               floatOrNone(usage.Cost),
	})
}

// covers returns the reason why the agent cannot fill a called flow's role, or nil.
func (a actor) covers(role decl.Role) error {
	if role.CLI != "" && role.CLI != a.CLI && !slices.Contains(a.Aliases, role.CLI) {
		return fmt.Errorf("role %s allows only %s, and %s is %s", role.Name, role.CLI, a.role, a.CLI)
	}
	for _, need := range role.Needs {
		if !slices.Contains(a.Capabilities, need) {
			return fmt.Errorf("role %s needs the capability %q, which %s lacks", role.Name, need, a.lacking(plugin.Capability(need)))
		}
	}
	return permit.CheckGrant("role "+role.Name, role.Grant, a.role, a.grant)
}

// on(moment, fn) sets a hook, or with None removes it.
func (a actor) on(c invocation) (starlark.Value, error) {
	var name string
	var fn starlark.Callable
	if err := c.unpack("moment", &name, "fn??", &fn); err != nil {
		return nil, err
	}
	m, known := moments[name]
	switch {
	case !known:
		return nil, c.errorf("there is no moment %q; %s", name, suggest.Hint(name, slices.Sorted(maps.Keys(moments))))
	case len(c.args)+len(c.kwargs) < 2:
		return nil, c.errorf("missing the function to call, or None to take the hook off")
	case fn == nil:
		delete(a.hooks.on, name)
		return starlark.None, nil
	}
	if err := a.require(m.needs, "a hook on "+name); err != nil {
		return nil, err
	}
	a.hooks.on[name] = fn
	return starlark.None, nil
}

func (a actor) require(capability plugin.Capability, what string) error {
	if capability == "" || slices.Contains(a.Capabilities, string(capability)) {
		return nil
	}
	return raise(failure.Unsupported, "role %s: %s needs the capability %q, which %s lacks; `hmz plugin list` shows the other CLIs", a.role, what, capability, a.lacking(capability))
}

func (a actor) lacking(capability plugin.Capability) string {
	if cli := a.Lacking[string(capability)]; cli != "" {
		return "its fallback " + cli
	}
	return a.CLI
}

func (a actor) extensions() effect.Extensions {
	extensions := effect.Extensions{Skills: a.skills}
	for _, name := range slices.Sorted(maps.Keys(a.hooks.on)) {
		if moments[name].inside {
			extensions.Moments = append(extensions.Moments, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.hooks.tools)) {
		extensions.Tools = append(extensions.Tools, a.hooks.tools[name].Tool)
	}
	return extensions
}

// offer is tool(fn, name=, description=, schema=), which lets the agent call a function of the flow.
func (a actor) offer(c invocation) (_ starlark.Value, err error) {
	var t tool
	var shape *starlark.Dict
	if err := c.unpackKeywords(1, "fn", &t.fn, "name??", &t.Name, "description??", &t.Description, "schema??", &shape); err != nil {
		return nil, err
	}
	t.Name = cmp.Or(t.Name, t.fn.Name())
	t.Description = cmp.Or(t.Description, dedent(t.fn.Doc()))
	if !toolName().MatchString(t.Name) || t.Name == "lambda" {
		return nil, c.errorf("%q cannot name a tool; give a name= of up to 48 letters, digits, _ and -", t.Name)
	}
	var described starlark.Value = shape
	if shape == nil {
		if described, err = fromGo(c.thread, schemaOf(t.fn)); err != nil {
			return nil, err
		}
	} else if kind, _, _ := shape.Get(starlark.String("type")); kind != starlark.String("object") {
		return nil, c.errorf(`the schema describes the function's arguments by name, so it needs "type": "object"`)
	}
	if t.Schema, t.schema, err = compileSchema(c, described); err != nil {
		return nil, err
	}
	if err := a.require(plugin.CanMCP, "the tool "+t.Name); err != nil {
		return nil, err
	}
	a.hooks.tools[t.Name] = t
	return starlark.None, nil
}

// quota() returns what is known of the subscriptions of the agent and of its fallbacks.
func (a actor) quota(c invocation) (starlark.Value, error) {
	read := &effect.Quota{Role: a.role}
	err := c.request(read)
	var quotas []starlark.Value
	for _, left := range read.Result {
		windows := starlark.NewDict(len(left.Windows))
		for _, w := range left.Windows {
			_ = windows.SetKey(starlark.String(w.Name), starlark.Float(1-w.Used)) // a new dict takes any string
		}
		quotas = append(quotas, newObject("quota", starlark.StringDict{
			"account":  starlark.String(left.Account),
			"model":    starlark.String(left.Model),
			"headroom": starlark.Float(left.Headroom),
			"windows":  windows,
			"age":      starlark.Float(left.Age),
		}))
	}
	return starlark.NewList(quotas), err
}
