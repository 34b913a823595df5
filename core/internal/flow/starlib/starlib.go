// Package starlib is the part of a flow's library that only computes: formats with widths, padding, regular
// expressions, numbers, paths, dates and YAML. It also finds misuses of these in a flow's source, and
// explains what to write in place of Python that Starlark lacks.
//
// Nothing here reads a clock, a file, a variable or the local time zone, so a replay gets the same values.
package starlib

import (
	"fmt"
	"maps"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hmz.local/sdk/plugin/failure"
)

// maxText is the size of the longest string that the library makes.
const maxText = 256 << 20

// A Meter counts work against a thread's limit of steps. It fails once the thread has to stop.
type Meter func(thread *starlark.Thread, steps uint64) error

// Names returns the library's names, with the three that a file needs after [Extend].
func Names(meter Meter) starlark.StringDict {
	return starlark.StringDict{
		"sum":       meter.builtin("sum", sum),
		"round":     meter.builtin("round", round),
		"math":      meter.module("math", mathFunctions(), mathConstants()),
		"re":        meter.module("re", reFunctions(), reFlags()),
		"path":      meter.module("path", pathFunctions(), nil),
		"date":      meter.module("date", dateFunctions(), nil),
		"yaml":      meter.module("yaml", yamlFunctions(), nil),
		formatsName: formats{},
		operandName: starlark.NewBuiltin("%", wrapOperand),
		methodsName: starlark.NewBuiltin(".", wrapReceiver),
	}
}

// A call is one call of a function of the library.
type call struct {
	meter  Meter
	thread *starlark.Thread
	name   string
	args   starlark.Tuple
	kwargs []starlark.Tuple
}

type function func(call) (starlark.Value, error)

func (m Meter) builtin(name string, fn function) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		return fn(call{m, thread, name, args, kwargs})
	})
}

func (m Meter) module(name string, functions map[string]function, constants starlark.StringDict) *starlarkstruct.Module {
	members := starlark.StringDict{}
	maps.Copy(members, constants)
	for member, fn := range functions {
		members[member] = m.builtin(name+"."+member, fn)
	}
	return &starlarkstruct.Module{Name: name, Members: members}
}

func (c call) unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.kwargs, pairs...)
}

func (c call) spend(steps int) error { return c.meter(c.thread, uint64(steps)) } //nolint:gosec // a count is never negative

func (c call) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", c.name, fmt.Errorf(format, args...))
}

// A number unpacks an int or a float.
type number float64

func (n *number) Unpack(v starlark.Value) error {
	value, ok := starlark.AsFloat(v)
	if !ok {
		return fmt.Errorf("got %s, want a number", v.Type())
	}
	*n = number(value)
	return nil
}

// A textBuilder builds a string of at most maxText bytes.
type textBuilder struct{ strings.Builder }

func (b *textBuilder) add(text string) error {
	if b.Len()+len(text) > maxText {
		return failure.New(failure.Limit, "the text would be longer than %d MiB; keep large data in files", maxText>>20)
	}
	b.WriteString(text)
	return nil
}

// Write lets an encoder write to b.
func (b *textBuilder) Write(data []byte) (int, error) {
	if err := b.add(string(data)); err != nil {
		return 0, err
	}
	return len(data), nil
}

// str is Starlark's str().
func str(v starlark.Value) string {
	if text, ok := starlark.AsString(v); ok {
		return text
	}
	return v.String()
}
