package interp

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin"
)

// The moments before and after a turn. The interpreter fires these itself, so they need nothing of the CLI.
const (
	sessionStart = "session_start"
	promptSubmit = "user_prompt_submit"
	turnStop     = "stop"
	sessionEnd   = "session_end"
)

// A moment is a point at which a hook can be called.
type moment struct {
	inside  bool              // the moment comes during a turn, so the CLI must report it
	needs   plugin.Capability // what the CLI must be capable of, if anything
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

// hooks holds the hooks and tools that one call of a flow has set on an agent.
type hooks struct {
	on    map[string]starlark.Callable
	tools map[string]tool
}

// A verdict is what a hook returned.
type verdict struct {
	block           bool
	reason, context string
	answer          *string
}

func readVerdict(c invocation, returned starlark.Value, allowed []string) (v verdict, err error) {
	var entries dictOf[starlark.Value]
	if len(allowed) == 0 {
		return v, nil // such a hook may return anything, so that any expression can be its lambda's body
	}
	if entries.Unpack(returned) != nil {
		return v, c.errorf("it returned %s; return None, or a dict with some of %q", returned.Type(), allowed)
	}
	for _, entry := range entries {
		text, isText := starlark.AsString(entry.value)
		yes, isBool := entry.value.(starlark.Bool)
		flag := entry.name == "block" || entry.name == "allow"
		switch {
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

// toolName allows 48 characters: models' APIs allow 64, and a CLI puts the tool server's name in front.
var toolName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w-]{0,47}$`) })

type tool struct {
	effect.Tool
	fn     toolFunction
	schema *schema.Schema
}

// A toolFunction unpacks a function in Starlark, or one of a runner's.
type toolFunction struct {
	starlark.Callable
	source *starlark.Function // nil for a runner's, which has neither a docstring nor parameters to read
}

func (f *toolFunction) Unpack(v starlark.Value) error {
	switch v := v.(type) {
	case *starlark.Function:
		*f = toolFunction{v, v}
	case *foreignFunction:
		*f = toolFunction{Callable: v}
	default:
		return fmt.Errorf("got %s, want function", v.Type())
	}
	return nil
}

func (f toolFunction) Doc() string {
	if f.source == nil {
		return ""
	}
	return f.source.Doc()
}

// schemaOf derives a tool's JSON schema. A parameter has the type of its default; one without is a required string.
func schemaOf(function toolFunction) map[string]any {
	fn := function.source
	if fn == nil {
		return map[string]any{"type": "object", "properties": map[string]any{}}
	}
	types := map[string]string{"string": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
	properties := map[string]any{}
	required := []string{}
	for i := range namedParams(fn) {
		name, _ := fn.Param(i)
		property := map[string]any{"type": "string"}
		if preset := fn.ParamDefault(i); preset == nil {
			required = append(required, name)
		} else {
			property["type"] = cmp.Or(types[preset.Type()], "string")
		}
		properties[name] = property
		if property["type"] == "array" {
			property["items"] = map[string]any{} // some models' APIs refuse an array without items
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": fn.HasKwargs()}
}

// use calls the tool's function for the agent. An error that attempt() could catch goes to the agent, which may try again.
func (t tool) use(c invocation, input starlark.Value) (effect.Verdict, error) {
	arguments, isDict := input.(*starlark.Dict)
	if !isDict {
		arguments = new(starlark.Dict)
	}
	if err := t.schema.Validate(toJSONOrString(c.thread, arguments)); err != nil {
		return effect.Verdict{Block: true, Text: new("the arguments do not fit the schema: " + err.Error())}, nil //nolint:nilerr // the agent gets the error, and the flow goes on
	}
	value, err := starlark.Call(c.thread, t.fn.Callable, nil, arguments.Items())
	text, isText := starlark.AsString(value)
	switch {
	case err != nil && !catchable(c, err):
		return effect.Verdict{}, err
	case err != nil:
		return effect.Verdict{Block: true, Text: new(errorOf(err).Error())}, nil
	case isText:
		return effect.Verdict{Text: &text}, nil
	}
	return effect.Verdict{Text: new(string(toJSONOrString(c.thread, value)))}, nil
}
