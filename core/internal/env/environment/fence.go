package environment

import (
	"cmp"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// A Site is what a run adds to each of its fences.
type Site interface {
	// Complete fills in what the run knows, and refuses a fence that could not serve.
	Complete(request layout.Request) (layout.Request, error)
	// Tell passes a notice on to the user, unless they have had it.
	Tell(notice machine.Notice)
}

// Under returns e with its processes held to a grant.
func (e *Environment) Under(g grant.Grant) *Environment {
	held := *e
	held.Grant = g
	return &held
}

// Request asks for the fence of a command in e.
func (e *Environment) Request() layout.Request {
	return layout.Request{
		Grant: e.Grant, Workdir: e.Dir, Trees: []string{cmp.Or(e.Root, e.Dir)},
		Derived: e.folder(""), Copy: e.side(), Private: e.Private(), Scratch: e.scratch,
	}
}

// Confine fences a command, unless the run is unfenced.
func (e *Environment) Confine(command *machine.Command, request layout.Request) error {
	if request.Git == nil {
		if err := e.relocate(command); err != nil {
			return err
		}
	}
	if e.Site == nil {
		return nil
	}
	request, err := e.Site.Complete(request)
	command.Layout, command.Tell = &request, e.Site.Tell
	command.Blocked = func(host string) { e.Site.Tell(blockedNotice(request, host)) }
	return err
}
