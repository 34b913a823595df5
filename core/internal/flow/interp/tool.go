package interp

import (
	"cmp"
	"regexp"
	"sync"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin"
)

// Models' APIs allow 64 characters, of which a CLI takes some for the server's name.
var toolName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w-]{0,47}$`) })

type tool struct {
	effect.Tool
	fn     *starlark.Function
	schema *schema.Schema
}

// offer is tool(fn, name=, description=, schema=).
func (a actor) offer(c call) (_ starlark.Value, err error) {
	var t tool
	var shape *starlark.Dict
	if err := c.unpackKeywords(1, "fn", &t.fn, "name??", &t.Name, "description??", &t.Description, "schema??", &shape); err != nil {
		return nil, err
	}
	t.Name, t.Description = cmp.Or(t.Name, t.fn.Name()), cmp.Or(t.Description, dedent(t.fn.Doc()))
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

// schemaOf types each parameter by its default. One with none is a required string.
func schemaOf(fn *starlark.Function) map[string]any {
	types := map[string]string{"string": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
	properties, required := map[string]any{}, []string{}
	for i := range namedParams(fn) {
		name, _ := fn.Param(i)
		property := map[string]any{"type": "string"}
		if preset := fn.ParamDefault(i); preset == nil {
			required = append(required, name)
		} else {
			property["type"] = cmp.Or(types[preset.Type()], "string")
		}
		if properties[name] = property; property["type"] == "array" {
			property["items"] = map[string]any{} // some models' APIs insist
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": fn.HasKwargs()}
}

// use calls the tool. What attempt() would catch goes to the agent, which may do better.
func (t tool) use(c call, input starlark.Value) (effect.Verdict, error) {
	arguments, isDict := input.(*starlark.Dict)
	if !isDict {
		arguments = new(starlark.Dict)
	}
	if err := t.schema.Validate(toJSONOrString(c.thread, arguments)); err != nil {
		return effect.Verdict{Block: true, Text: new("the arguments do not fit the schema: " + err.Error())}, nil //nolint:nilerr // it is the agent's
	}
	value, err := starlark.Call(c.thread, t.fn, nil, arguments.Items())
	switch text, isText := starlark.AsString(value); {
	case err != nil && !catchable(c, err):
		return effect.Verdict{}, err
	case err != nil:
		return effect.Verdict{Block: true, Text: new(errorOf(err).Error())}, nil
	case isText:
		return effect.Verdict{Text: &text}, nil
	}
	return effect.Verdict{Text: new(string(toJSONOrString(c.thread, value)))}, nil
}
