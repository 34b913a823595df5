package interp

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/starlib"
	"hmz.local/sdk/plugin/failure"
)

// predeclared returns the names that a flow has beyond Starlark's own.
var predeclared = sync.OnceValue(func() starlark.StringDict {
	names := starlark.StringDict{
		"flow":         builtin("flow", declareFlow),
		"agent":        builtin("agent", declareAgent),
		"env":          builtin("env", declareEnv),
		"sidecar":      builtin("sidecar", declareSidecar),
		"param":        paramModule(),
		"attempt":      builtin("attempt", attempt),
		"each":         builtin("each", each),
		"parallel":     builtin("parallel", parallel),
		"work":         builtin("work", work),
		"queued":       builtin("queued", queued),
		"phase":        builtin("phase", phase),
		"status":       builtin("status", status),
		"winner":       builtin("winner", winner),
		"housekeeping": builtin("housekeeping", housekeeping),
		"race":         builtin("race", race),
		"call":         builtin("call", callFlow),
		"now":          builtin("now", now),
		"fail":         builtin("fail", fail),
		"halt":         builtin("halt", halt),
		"unfinished":   builtin("unfinished", unfinished),
		"sleep":        builtin("sleep", sleep),
		"print":        builtin("print", printLine),
		"json":         jsonModule(),
		"range":        starlark.NewBuiltin("range", boundedRange),
	}
	maps.Copy(names, starlib.Names(spend))
	return names
})

// An invocation is one call of a built-in function.
type invocation struct {
	thread   *starlark.Thread
	name     string
	args     starlark.Tuple
	kwargs   []starlark.Tuple
	grant    grant.Grant // fences the effects that the built-in performs
	position string      // the file and line to report if the thread has no Starlark code on its stack

	housekeeping bool // the built-in's command only keeps the flow's books
}

func builtin(name string, fn func(invocation) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		return fn(invocation{thread: thread, name: name, args: args, kwargs: kwargs})
	})
}

// unpack is [starlark.UnpackArgs].
func (c invocation) unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.kwargs, pairs...)
}

// request unpacks the arguments into the fields of e that pairs points at, and then performs e.
func (c invocation) request(e effect.Effect, pairs ...any) error {
	if err := c.unpack(pairs...); err != nil {
		return err
	}
	return perform(c, e)
}

// unpackKeywords is like unpack, but only the first few arguments may be positional. The rest must be named.
func (c invocation) unpackKeywords(positional int, pairs ...any) error {
	if len(c.args) > positional {
		return c.errorf("got %d arguments without a name, want at most %d", len(c.args), positional)
	}
	return c.unpack(pairs...)
}

// where returns the position of the nearest Starlark code.
func (c invocation) where() string {
	for depth := range c.thread.CallStackDepth() {
		if position := c.thread.CallFrame(depth).Pos; position.Line > 0 {
			return position.String()
		}
	}
	return c.position
}

func (c invocation) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", c.name, fmt.Errorf(format, args...))
}

// attempt(fn, *args, **kwargs) calls fn and returns how that went.
func attempt(c invocation) (starlark.Value, error) {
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
		return nil, err // unwrapped, or each enclosing attempt() would copy the call stack again
	}
	return newAttempt(c.thread, nil, errorOf(err))
}

// catchable reports whether a flow may go on after err.
func catchable(c invocation, err error) bool {
	b := branchOf(c.thread)
	return !effect.IsFatal(err) && guardOf(c.thread).breach == nil && (b == nil || b.stopCause() == nil)
}

func newAttempt(thread *starlark.Thread, value starlark.Value, fault *Error) (starlark.Value, error) {
	if fault == nil {
		return newObject("attempt", starlark.StringDict{"ok": starlark.True, "value": value, "error": starlark.None}), nil
	}
	value, err := FromJSON(thread, fault.Value)
	return newObject("attempt", starlark.StringDict{"ok": starlark.False, "value": value, "error": newCaught(fault)}), err
}

// A caught is the error of a failed attempt(), as a Starlark value. Passing it to fail() raises the same error again.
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
func fail(c invocation) (starlark.Value, error) {
	fault, err := unpackFailure(c)
	if err != nil {
		return nil, err
	}
	return nil, fault
}

// unpackFailure reads the arguments of fail() or halt().
func unpackFailure(c invocation) (*Error, error) {
	var message, value starlark.Value
	if err := c.unpackKeywords(1, "message", &message, "value?", &value); err != nil {
		return nil, err
	}
	fault := raise(failure.Failed, "%s", Str(message))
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
func sleep(c invocation) (starlark.Value, error) {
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
func now(c invocation) (starlark.Value, error) {
	clock := &effect.Now{}
	err := c.request(clock)
	return starlark.Float(clock.Result.UnixMilli()) / 1000, err
}

// printLine is print(*values, sep=). It replaces Starlark's own print, which could not fail when the line cannot be recorded.
func printLine(c invocation) (starlark.Value, error) {
	separator := " "
	if err := starlark.UnpackArgs(c.name, nil, c.kwargs, "sep?", &separator); err != nil {
		return nil, err
	}
	words := make([]string, len(c.args))
	for i, arg := range c.args {
		words[i] = Str(arg)
	}
	return starlark.None, perform(c, &effect.Print{Text: strings.Join(words, separator)})
}

var errDeclaring = errors.New("the top level of a flow can only declare; call this inside the flow's function")

// halt(message, value=) fails the flow that calls it, and no attempt() in that flow catches it. If the run ends because of it, a
// resume goes on as if halt had returned None.
func halt(c invocation) (starlark.Value, error) {
	fault, err := unpackFailure(c)
	if err != nil {
		return nil, err
	}
	err = perform(c, &effect.Halt{Message: fault.Failure.Message})
	if err == nil {
		return starlark.None, nil // the run has been resumed
	}
	b := branchOf(c.thread)
	if b == nil || !catchable(c, err) {
		return nil, err
	}
	fault.Origin = b.lastStep()
	fault.fatal = true
	fault.call = b.frame.id
	fault.Halted = true
	return nil, fault
}

// unfinished(reason) says why the flow's work would be incomplete if its budget ran out now; None or "" takes that back. It needs
// no effect, since a replay makes the same calls again.
func unfinished(c invocation) (starlark.Value, error) {
	var reason string
	if err := c.unpack("reason??", &reason); err != nil {
		return nil, err
	}
	if len(c.args)+len(c.kwargs) == 0 {
		return nil, c.errorf("missing the reason; give None once the work is done")
	}
	b := branchOf(c.thread)
	if b == nil {
		return nil, c.errorf("%w", errDeclaring)
	}
	b.frame.unfinished = reason
	return starlark.None, nil
}

// runName returns ctx.run.
func runName(thread *starlark.Thread) string {
	if b := branchOf(thread); b != nil {
		return b.runName
	}
	return ""
}
