package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
)

// halt(message, value=) fails the flow that it is in, past every attempt() of
// that flow. If the run ends for it, a resume goes on as if it had returned None.
func halt(c call) (starlark.Value, error) {
	fault, err := faultOf(c)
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
