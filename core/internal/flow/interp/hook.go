package interp

import (
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// The moments around a CLI's work, which the flow itself brings about.
const (
	sessionStart = "session_start"
	promptSubmit = "user_prompt_submit"
	turnStop     = "stop"
	sessionEnd   = "session_end"
)

// A moment is a point at which a hook can be called.
type moment struct {
	inside  bool              // it comes while the CLI works
	needs   plugin.Capability // of the CLI, if any
	answers []string          // the keys that its hook may return
}

var moments = map[string]moment{
	sessionStart:         {answers: []string{"context"}},
	promptSubmit:         {answers: []string{"block", "reason", "context"}},
	turnStop:             {answers: []string{"block", "reason"}},
	sessionEnd:           {},
	"pre_tool_use":       {true, plugin.PreToolUse, []string{"block", "reason"}},
	"permission_request": {true, plugin.PermissionRequest, []string{"allow", "reason"}},
	"subagent_start":     {true, plugin.SubagentStart, nil},
	"subagent_stop":      {true, plugin.SubagentStop, nil},
	"ask_user":           {true, plugin.CanAsk, []string{"answer"}},
	"notification":       {inside: true},
}

// hooks are the functions that one call of a flow has hung on an agent.
type hooks struct {
	on    map[string]starlark.Callable
	tools map[string]tool
}

func newHooks() *hooks { return &hooks{on: map[string]starlark.Callable{}, tools: map[string]tool{}} }

// on is on(moment, fn). None takes the hook off.
func (a actor) on(c call) (starlark.Value, error) {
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

func (a actor) kit() effect.Extras {
	kit := effect.Extras{Skills: a.skills}
	for _, name := range slices.Sorted(maps.Keys(a.hooks.on)) {
		if moments[name].inside {
			kit.Moments = append(kit.Moments, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.hooks.tools)) {
		kit.Tools = append(kit.Tools, a.hooks.tools[name].Tool)
	}
	return kit
}

// A verdict is what a hook returned.
type verdict struct {
	block           bool
	reason, context string
	answer          *string
}

// fire calls the session's hook for a moment, if it has one.
func (s *session) fire(c call, name string, fields starlark.StringDict) (verdict, error) {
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

func readVerdict(c call, returned starlark.Value, allowed []string) (v verdict, err error) {
	var entries dictOf[starlark.Value]
	if len(allowed) == 0 {
		return v, nil // so that lambda e: seen.append(e) and its like are all right
	} else if entries.Unpack(returned) != nil {
		return v, c.errorf("it returned %s; return None, or a dict with some of %q", returned.Type(), allowed)
	}
	for _, entry := range entries {
		text, isText := starlark.AsString(entry.value)
		yes, isBool := entry.value.(starlark.Bool)
		switch flag := entry.name == "block" || entry.name == "allow"; {
		case !slices.Contains(allowed, entry.name):
			return v, c.errorf("it cannot answer %q; %s", entry.name, suggest.Hint(entry.name, allowed))
		case flag && !isBool:
			return v, c.errorf("%s is %s, want True or False", entry.name, entry.value.Type())
		case flag:
			v.block = bool(yes) == (entry.name == "block")
		case entry.value == starlark.None:
		case !isText:
			return v, c.errorf("%s is %s, want a string", entry.name, entry.value.Type())
		case entry.name == "reason":
			v.reason = text
		case entry.name == "context":
			v.context = text
		default:
			v.answer = &text
		}
	}
	return v, nil
}
