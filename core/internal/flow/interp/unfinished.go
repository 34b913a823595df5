package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/sdk/plugin/failure"
)

// unfinished(reason) says why the flow's work would not be done if its budget ran out now.
// None or "" takes that back. It is no effect, since a replay makes the same calls again.
func unfinished(c call) (starlark.Value, error) {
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

// blame adds what the frame has left undone to a spent budget that ends it.
// The reason of a flow that it called comes first, and stays.
func (f *frame) blame(fault *Error) *Error {
	if f.unfinished == "" || fault.Unfinished || !fault.fatal || fault.Failure.Kind != failure.Budget {
		return fault
	}
	blamed := *fault
	blamed.Unfinished = true
	blamed.Failure = failure.New(failure.Budget, "%s, and %s", fault.Failure.Message, f.unfinished)
	return &blamed
}
