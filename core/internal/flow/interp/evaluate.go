package interp

import (
	"context"
	"maps"

	"go.starlark.net/starlark"
)

// Evaluate executes the top level of a file that need declare no flow, such as a
// flow's tests, and returns its globals. It has a flow's built-ins, and more.
func (s Source) Evaluate(more starlark.StringDict) (starlark.StringDict, error) {
	builtins := maps.Clone(predeclared())
	maps.Copy(builtins, more)
	return (&Module{Name: "test"}).declare(s, builtins)
}

// Compute runs Starlark code under a flow's limits but outside any run, so it
// can have no effect. The error is an [*Error] that starts with its position.
func Compute(ctx context.Context, code func(*starlark.Thread) error) error {
	thread := newThread(maxSteps, 1000, nil)
	memory := guardOf(thread).memory
	memory.follow(thread)
	defer memory.follow(nil)
	defer context.AfterFunc(ctx, func() { thread.Cancel("stopped") })()
	if fault := interpret(thread, func() error { return code(thread) }); fault != nil {
		fault.locate()
		return fault
	}
	return nil
}
