package flowtest

import (
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

func assertModule() *starlarkstruct.Module {
	return &starlarkstruct.Module{Name: "assert", Members: starlark.StringDict{
		"eq":       assertion("eq", starlark.Equal, true, "got %s, want %s"),
		"contains": assertion("contains", contains, true, "%s does not contain %s"),
		"lacks":    assertion("lacks", contains, false, "%s contains %s"),
		"true":     starlark.NewBuiltin("assert.true", assertTrue),
	}}
}

// assertion returns a built-in of two values that fails unless holds gives want.
func assertion(name string, holds func(a, b starlark.Value) (bool, error), want bool, complaint string) *starlark.Builtin {
	return starlark.NewBuiltin("assert."+name, func(_ *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var a, b starlark.Value
		if err := starlark.UnpackPositionalArgs(self.Name(), args, kwargs, 2, &a, &b); err != nil {
			return nil, err
		}
		got, err := holds(a, b)
		if err == nil && got != want {
			err = fmt.Errorf(complaint, shorten(a.String()), shorten(b.String()))
		}
		return starlark.None, err
	})
}

func contains(whole, part starlark.Value) (bool, error) {
	found, err := starlark.Binary(syntax.IN, part, whole)
	return found == starlark.True, err
}

func assertTrue(_ *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var value starlark.Value
	if err := starlark.UnpackPositionalArgs(self.Name(), args, kwargs, 1, &value); err != nil {
		return nil, err
	}
	if !value.Truth() {
		return nil, fmt.Errorf("got %s, want something true", value)
	}
	return starlark.None, nil
}

func shorten(text string) string {
	const most = 2000
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s… (%d bytes)", most, text, len(text))
}
