// Package flow declares and runs flows, which are Starlark functions.
//
// [Source.Load] executes a file's top level, which can only compute and declare.
// [Flow.Run] calls one declared function. Whatever that function does to the
// world is an effect, and every effect goes through one function, perform, to
// an [effect.Queue]. Given the same results in the same order, a flow asks for
// the same effects.
//
// A loaded flow is frozen, so any number of runs may share it. All that changes
// during a run hangs off its Starlark threads.
package flow

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/grant"
)

// A Flow is one call of flow() in a module.
type Flow struct {
	Name        string `json:"name"`
	Ref         string `json:"ref"`         // canonical: <module>:<name>
	Description string `json:"description"` // one line
	Doc         string `json:"doc"`         // the whole docstring
	Path        string `json:"path"`        // as it appears in errors

	// Endless marks a loop whose normal end is its budget.
	Endless bool `json:"endless"`
	Hidden  bool `json:"hidden"`
	// NeedsTask is true if the flow cannot run without a task, and TakesTask
	// if it reads one at all.
	NeedsTask bool `json:"needs_task"`
	TakesTask bool `json:"takes_task"`

	Roles     []Role      `json:"roles"`  // in the order declared
	Params    []Param     `json:"params"` // in the order declared
	Envs      []EnvRole   `json:"envs"`   // in the order declared
	Workspace grant.Grant `json:"workspace"`

	WorkspaceNeeds Needs     `json:"workspace_needs,omitzero"`
	Trusted        []Trusted `json:"trusted,omitempty"` // in the order declared

	function *starlark.Function
	module   *Module
}

// A Role is a place for an agent, which the user fills.
type Role struct {
	Name     string      `json:"name"`
	CLI      string      `json:"cli,omitempty"` // the only CLI that may fill it
	Optional bool        `json:"optional"`
	Needs    []string    `json:"needs,omitempty"`  // capabilities of the CLI
	Skills   []string    `json:"skills,omitempty"` // each a name or a git URL
	Sidecars []Sidecar   `json:"sidecars,omitempty"`
	Grant    grant.Grant `json:"grant"`
}

// A Param is a typed setting of a flow.
type Param struct {
	Name string `json:"name"`
	Type string `json:"type"` // int, float, bool, string, choice, list, duration or private
	Help string `json:"help,omitempty"`
	// Default is nil or has the type that [Flow.Bind] gives.
	Default  any  `json:"default"`
	Required bool `json:"required"`
	// Fixed says that a resume cannot change it, once the work so far depends on it.
	Fixed   bool     `json:"fixed,omitempty"`
	Choices []string `json:"choices,omitempty"`
	// Min and Max bound a number, or a duration in seconds.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Input is what one run of a flow starts from.
type Input struct {
	Task   string
	Params map[string]any   // from [Flow.Bind]
	Agents map[string]Agent // by role; an optional role may be absent
	Budget budget.Limits
	// Workdirs is by role, and the workspace's is under its own name. An optional role may be absent.
	Workdirs map[string]string
	Find     Finder // for call()
	Recall   Recall // nil unless the run is resumed
}

// An Agent is what a flow may know of whoever fills a role.
type Agent struct {
	CLI, Model, Effort string
	Aliases            []string
	Capabilities       []string          // that the CLI and all its fallbacks have
	Lacking            map[string]string // for a capability of the CLI, a fallback without it
}
