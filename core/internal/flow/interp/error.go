package interp

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// An Error is why a flow could not be loaded, or did not return.
type Error struct {
	Failure *failure.Error
	// Trace is the Starlark call stack, outermost call first. It is empty if no code
	// was running, as with a syntax error.
	Trace string
	// Value is what the flow gave to fail(), if anything.
	Value json.RawMessage
	// Origin is the ID of the step whose failure led to this, if one did.
	Origin string
	// Halted marks an error that halt() raised, or that of a runner's flow whose failed steps a resume will try again.
	Halted bool
	// Unfinished marks a spent budget that ended a flow which had said, with unfinished(), that its work was not done.
	Unfinished bool

	fatal     bool   // attempt() does not catch it
	call      string // if set, the ID of the only call of a flow that it is fatal to
	needless  bool   // it is fatal only inside a cancelled branch
	retriable bool   // a resume tries the failed steps of the runner that raised it again
	cause     error  // the host's own error, if a step failed or the run was stopped
	where     string // the innermost position, until locate moves it into the message
}

func (e *Error) Error() string { return e.Failure.Message }

// FailedStep returns Origin, for the journal, which knows no interpreter's types.
func (e *Error) FailedStep() string { return e.Origin }

// Unwrap returns the failure, marked with [effect.Fatal] if the error is fatal. A fatal error of the host's comes back unchanged,
// so that the host can tell why the run ended.
func (e *Error) Unwrap() error {
	if effect.IsFatal(e.cause) {
		return e.cause
	}
	if e.fatal {
		return effect.Fatal(e.Failure)
	}
	return e.Failure
}

// errorOf turns what Starlark returned into an Error. An error that has no kind yet is a mistake in the script, since the errors
// of steps all have one.
func errorOf(err error) *Error {
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		fault = &Error{Failure: failure.New(failure.Script, "%v", err)}
	}
	if eval, ok := errors.AsType[*starlark.EvalError](err); ok && fault.Trace == "" && !fault.Halted {
		fault.record(eval.CallStack)
	}
	return fault
}

// stepError returns the Error for the outcome of a step, or nil if the step succeeded.
func stepError(step string, err error) *Error {
	if err == nil {
		return nil
	}
	call := effect.EndedCall(err)
	return &Error{Failure: failure.From(err), Origin: step, fatal: effect.IsFatal(err) || call != "", call: call, cause: err}
}

func (e *Error) endsRun() bool { return e.fatal && e.call == "" && !e.needless }

func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// raise returns an error of a kind other than a mistake in the script.
func raise(kind failure.Kind, format string, args ...any) *Error {
	return &Error{Failure: failure.New(kind, format, args...)}
}

// overLimit returns the error of a flow that has gone over one of its limits, which attempt() cannot catch.
func overLimit(format string, args ...any) *Error {
	return &Error{Failure: failure.New(failure.Limit, format, args...), fatal: true}
}

// record stores the call stack at which e was raised.
func (e *Error) record(stack starlark.CallStack) {
	frames := slices.DeleteFunc(slices.Clone(stack), func(frame starlark.CallFrame) bool {
		return frame.Pos.Line == 0 // a built-in
	})
	if len(frames) == 0 {
		return
	}
	const keep = 10 // frames at each end of a deep stack
	lines := []string{"Traceback (most recent call last):"}
	for i, frame := range frames {
		if i < keep || i >= len(frames)-keep {
			lines = append(lines, fmt.Sprintf("  %s: in %s", frame.Pos, frame.Name))
		} else if i == keep {
			lines = append(lines, fmt.Sprintf("  … %d more calls", len(frames)-2*keep))
		}
	}
	e.Trace = strings.Join(lines, "\n")
	e.where = frames[len(frames)-1].Pos.String()
}

// locate puts the position in front of the message, for an error that the flow's author has to fix. It returns e, which may be nil.
func (e *Error) locate() *Error {
	if e != nil && e.where != "" {
		e.Failure = failure.New(e.Failure.Kind, "%s: %s", e.where, e.Failure.Message)
		e.where = ""
	}
	return e
}
