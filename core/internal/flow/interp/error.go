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
	// Trace is the Starlark stack, outermost call first. It is empty if no code
	// was running, as with a syntax error.
	Trace string
	// Value is what the flow gave to fail(), if anything.
	Value json.RawMessage
	// Origin is the ID of the step whose failure led to this, if one did.
	Origin string
	// Halted marks an error that halt() raised.
	Halted bool
	// Unfinished marks a spent budget that ended a flow whose work, by its own word, was not done.
	Unfinished bool

	fatal    bool   // attempt() lets it through
	call     string // if set, it is fatal only inside that call
	needless bool   // it is fatal only inside a cancelled branch
	cause    error  // the world's own error, if this is one
	where    string // the innermost position, until locate moves it into the message
}

func (e *Error) Error() string { return e.Failure.Message }

// FailedStep returns Origin, for the journal, which knows no interpreter's types.
func (e *Error) FailedStep() string { return e.Origin }

// Unwrap returns the failure, still marked if it was [effect.Fatal]. The world
// gets its own fatal error back whole, to tell why the run ended.
func (e *Error) Unwrap() error {
	if effect.IsFatal(e.cause) {
		return e.cause
	}
	if e.fatal {
		return effect.Fatal(e.Failure)
	}
	return e.Failure
}

// errorOf turns what the interpreter returned into an Error. Whatever has no
// kind yet is a mistake in the script, since perform gives the world's errors one.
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

// worldError returns nil for nil.
func worldError(step string, err error) *Error {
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

// record notes where e was raised.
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
	e.Trace, e.where = strings.Join(lines, "\n"), frames[len(frames)-1].Pos.String()
}

// locate puts the position before the message, for errors that the flow's
// author has to mend.
func (e *Error) locate() {
	if e.where != "" {
		e.Failure = failure.New(e.Failure.Kind, "%s: %s", e.where, e.Failure.Message)
		e.where = ""
	}
}
