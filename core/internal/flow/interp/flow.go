// Package interp loads and runs flows that are written in Starlark.
//
// [Source.Load] executes a file's top level, which can only compute and declare.
// [Flow.Run] calls one declared function. Whatever that function does to the
// world is an effect, and every effect goes through one function, perform, to
// an [effect.Queue]. Given the same results in the same order, a flow asks for
// the same effects.
//
// A loaded flow is frozen, so any number of runs may share it. All that changes
// during a run hangs off its Starlark threads.
package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// A Flow is a declaration, with the Starlark function that runs it.
type Flow struct {
	decl.Flow
	// Name repeats the declaration's, for callers that still write it in a literal. It goes with forward.go.
	Name string `json:"-"`

	function *starlark.Function
	module   *Module
}

// Input is what one run of a flow starts from.
type Input struct {
	Task   string
	Params map[string]any       // from [Flow.Bind]
	Agents map[string]AgentInfo // by role; an optional role may be absent
	Budget budget.Limits
	// Workdirs is by role, and the workspace's is under its own name. An optional role may be absent.
	Workdirs map[string]string
	Find     Finder        // for call()
	Recall   effect.Recall // nil unless the run is resumed
}

// An AgentInfo is what a flow may know of whoever fills a role.
type AgentInfo struct {
	CLI, Model, Effort string
	Aliases            []string
	Capabilities       []string          // that the CLI and all its fallbacks have
	Lacking            map[string]string // for a capability of the CLI, a fallback without it
}
