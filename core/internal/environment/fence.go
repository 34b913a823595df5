package environment

import (
	"cmp"

	"hmz.local/core/internal/fence/layout"
	"hmz.local/core/internal/grant"
	"hmz.local/core/internal/machine"
)

// A Site lays out the fences of one run on one machine.
type Site interface {
	// Lay fills in what the run knows, and refuses a fence that cannot be held.
	Lay(request layout.Request, files string) (*layout.Plan, error)
	// Files makes a folder for an adapter's files.
	Files() (string, error)
	// Blocked is told of each host that a fence keeps a process from.
	Blocked(host string)
	// Sweep undoes what a plan's mounts could not prevent, and tells the user.
	// It reports whether the fence is still whole.
	Sweep(plan *layout.Plan) (whole bool)
}

// Under returns e with its processes held to a grant.
func (e *Environment) Under(g grant.Grant) *Environment {
	held := *e
	held.Grant = g
	return &held
}

// Request asks for the fence of a command in e.
func (e *Environment) Request() layout.Request {
	return layout.Request{Grant: e.Grant, Workdir: e.Dir, Trees: []string{cmp.Or(e.Root, e.Dir)}, Derived: e.folder(""), Private: e.Private(), Scratch: e.scratch}
}

// Confine fences a command, unless the run is unfenced. sweep is to be called
// whenever the command has done some work.
func (e *Environment) Confine(command *machine.Command, request layout.Request, files string) (sweep func() (whole bool), err error) {
	if e.Site == nil {
		return func() bool { return true }, nil
	}
	plan, err := e.Site.Lay(request, files)
	if err != nil {
		return nil, err
	}
	command.Fence, command.Blocked = &plan.Policy, e.Site.Blocked
	return func() bool { return e.Site.Sweep(plan) }, nil
}
