package flowverse

import (
	"context"
	"strings"

	"hmz.local/core/internal/flow/interp"
)

// Find returns the flow that ref names, and loads no other module. A ref is a
// [@verse/][owner/]name, a path or git+URL, and may end in :flow to pick one of several.
func Find(workspace, ref string) (*interp.Flow, error) {
	return new(Pins).Find(context.Background(), workspace, nil, ref)
}

// FindFrom is [Find] for a flow that calls another. ":name" is a flow of the
// caller's own module, a name is sought among the caller's neighbours first, and
// a path is relative to the caller's file.
func FindFrom(workspace string, caller *interp.Flow, ref string) (*interp.Flow, error) {
	return new(Pins).findFrom(workspace, caller, ref)
}

func (p *Pins) findFrom(workspace string, caller *interp.Flow, ref string) (*interp.Flow, error) {
	place, name := split(ref)
	if place == "" && name != "" {
		return caller.Module().Flow(name)
	}
	found, err := locateFrom(workspace, caller.Path, place)
	module, err := p.load(place, found, err)
	if err != nil {
		return nil, err
	}
	return module.Flow(name)
}

// Check loads the module that ref names. It returns its flows, or the one that
// ref picks, and what looks wrong in the file.
func Check(ctx context.Context, workspace, ref string) (flows []*interp.Flow, warnings []string, err error) {
	module, name, err := new(Pins).open(ctx, workspace, ref)
	if err != nil {
		return nil, nil, err
	}
	if name == "" {
		return module.Flows, module.Warnings(), nil
	}
	picked, err := module.Flow(name)
	if err != nil {
		return nil, nil, err
	}
	return []*interp.Flow{picked}, module.Warnings(), nil
}

// open loads ref's module and returns the name after the colon, if any.
func (p *Pins) open(ctx context.Context, workspace, ref string) (module *interp.Module, name string, err error) {
	var found source
	place, name := split(ref)
	if IsGit(place) {
		found, err = p.locate(ctx, place)
	} else {
		found, err = locate(workspace, place)
	}
	module, err = p.load(place, found, err)
	return module, name, err
}

func split(ref string) (place, name string) {
	if i := strings.LastIndexByte(ref, ':'); i >= 0 && !strings.Contains(ref[i:], "/") {
		return ref[:i], ref[i+1:]
	}
	return ref, ""
}
