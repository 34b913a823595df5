package interp

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// predeclared returns the names that a flow has beyond Starlark's own.
var predeclared = sync.OnceValue(func() starlark.StringDict {
	return starlark.StringDict{
		"flow":       builtin("flow", declareFlow),
		"agent":      builtin("agent", declareAgent),
		"env":        builtin("env", declareEnv),
		"sidecar":    builtin("sidecar", declareSidecar),
		"param":      paramModule(),
		"attempt":    builtin("attempt", attempt),
		"each":       builtin("each", each),
		"parallel":   builtin("parallel", parallel),
		"race":       builtin("race", race),
		"call":       builtin("call", callFlow),
		"now":        builtin("now", now),
		"fail":       builtin("fail", fail),
		"halt":       builtin("halt", halt),
		"unfinished": builtin("unfinished", unfinished),
		"sleep":      builtin("sleep", sleep),
		"print":      builtin("print", printLine),
		"json":       jsonModule(),
		"range":      starlark.NewBuiltin("range", boundedRange),
	}
})

// A call is one call of a built-in.
type call struct {
	thread *starlark.Thread
	name   string
	args   starlark.Tuple
	kwargs []starlark.Tuple
	grant  grant.Grant // of its effects
	site   string      // where it was made, if its thread runs no Starlark
}

func builtin(name string, fn func(call) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		return fn(call{thread: thread, name: name, args: args, kwargs: kwargs})
	})
}

// unpack is [starlark.UnpackArgs].
func (c call) unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.kwargs, pairs...)
}

// unpackKeywords is unpack where only so many arguments may be positional. That
// leaves the order of the rest out of the API.
func (c call) unpackKeywords(positional int, pairs ...any) error {
	if len(c.args) > positional {
		return c.errorf("got %d arguments without a name, want at most %d", len(c.args), positional)
	}
	return c.unpack(pairs...)
}

// where returns the position of the nearest Starlark code.
func (c call) where() string {
	for depth := range c.thread.CallStackDepth() {
		if position := c.thread.CallFrame(depth).Pos; position.Line > 0 {
			return position.String()
		}
	}
	return c.site
}

func (c call) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", c.name, fmt.Errorf(format, args...))
}

// attempt(fn, *args, **kwargs) calls fn and returns how that went.
func attempt(c call) (starlark.Value, error) {
	if len(c.args) == 0 {
		return nil, c.errorf("missing the function to call")
	}
	if _, ok := c.args[0].(starlark.Callable); !ok {
		return nil, c.errorf("got %s, want a function; write attempt(fn, x), not attempt(fn(x))", c.args[0].Type())
	}
	value, err := starlark.Call(c.thread, c.args[0], c.args[1:], c.kwargs)
	if err == nil {
		return newAttempt(c.thread, value, nil)
	}
	if !catchable(c, err) {
		return nil, err // as it is, or each nested attempt would copy the stack again
	}
	return newAttempt(c.thread, nil, errorOf(err))
}

// catchable reports whether a flow may go on after err.
func catchable(c call, err error) bool {
	b := branchOf(c.thread)
	return !effect.IsFatal(err) && guardOf(c.thread).breach == nil && (b == nil || b.halted() == nil)
}

func newAttempt(thread *starlark.Thread, value starlark.Value, fault *Error) (starlark.Value, error) {
	if fault == nil {
		return newObject("attempt", starlark.StringDict{"ok": starlark.True, "value": value, "error": starlark.None}), nil
	}
	value, err := fromJSON(thread, fault.Value)
	return newObject("attempt", starlark.StringDict{"ok": starlark.False, "value": value, "error": newCaught(fault)}), err
}

// caught is the error of a failed attempt. fail() raises it again.
type caught struct {
	*object
	fault *Error
}

func newCaught(fault *Error) *caught {
	return &caught{newObject("error", starlark.StringDict{
		"kind":    starlark.String(fault.Failure.Kind),
		"message": starlark.String(fault.Failure.Message),
	}), fault}
}

// fail(message, value=) ends the flow, or the nearest attempt.
func fail(c call) (starlark.Value, error) {
	fault, err := faultOf(c)
	if err != nil {
		return nil, err
	}
	return nil, fault
}

// faultOf reads the arguments of fail() or halt().
func faultOf(c call) (*Error, error) {
	var message, value starlark.Value
	if err := c.unpackKeywords(1, "message", &message, "value?", &value); err != nil {
		return nil, err
	}
	fault := raise(failure.Failed, "%s", plain(message))
	if again, ok := message.(*caught); ok {
		*fault = *again.fault
	} else if b := branchOf(c.thread); b != nil {
		fault.Origin = b.lastFailure
	}
	if value != nil {
		fault.Value = toJSONOrString(c.thread, value)
	}
	return fault, nil
}

// sleep(duration) waits.
func sleep(c call) (starlark.Value, error) {
	var length duration
	if err := c.unpack("duration", &length); err != nil {
		return nil, err
	}
	if length.Duration == 0 {
		return starlark.None, nil
	}
	return starlark.None, perform(c, &effect.Sleep{For: length.Duration})
}

// now() returns the time, in seconds since 1970.
func now(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	clock := &effect.Now{}
	err := perform(c, clock)
	return starlark.Float(clock.Result.UnixMilli()) / 1000, err
}

// printLine is print(*values, sep=). Starlark's own cannot report a failure.
func printLine(c call) (starlark.Value, error) {
	separator := " "
	if err := starlark.UnpackArgs(c.name, nil, c.kwargs, "sep?", &separator); err != nil {
		return nil, err
	}
	words := make([]string, len(c.args))
	for i, arg := range c.args {
		words[i] = plain(arg)
	}
	return starlark.None, perform(c, &effect.Print{Text: strings.Join(words, separator)})
}

var errDeclaring = errors.New("the top level of a flow can only declare; call this inside the flow's function")
