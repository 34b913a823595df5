package interp

import (
	"fmt"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
)

// subdir is subdir(path).
func (env environment) subdir(c call) (starlark.Value, error) {
	request := &effect.Derive{Env: env.name, Kind: effect.Subdir}
	if err := c.unpack("path", &request.Path); err != nil {
		return nil, err
	}
	return env.derive(c, request)
}

// worktree is worktree(ref, dir=, copy=).
func (env environment) worktree(c call) (starlark.Value, error) {
	request := &effect.Derive{Env: env.name, Kind: effect.Worktree, Ref: "HEAD", Copy: []string{".env"}}
	ignored, refs := true, "all"
	if err := c.unpackKeywords(1, "ref??", &request.Ref, "dir??", &request.Path, "copy??", (*stringList)(&request.Copy), "ignored??", &ignored, "refs??", &refs); err != nil {
		return nil, err
	}
	if refs != "all" && refs != "read" {
		return nil, fmt.Errorf(`worktree: refs is %q; use "all" or "read"`, refs)
	}
	request.Bare = !ignored
	request.SparesRefs = refs == "read"
	return env.derive(c, request)
}

// temporary returns clone(id=) or scratch(id=).
func (env environment) temporary(kind string) func(call) (starlark.Value, error) {
	return func(c call) (starlark.Value, error) {
		request := &effect.Derive{Env: env.name, Kind: kind}
		if err := c.unpack("id??", &request.ID); err != nil {
			return nil, err
		}
		return env.derive(c, request)
	}
}

// instance is instance(source), which is the workspace unless it is given.
func (env environment) instance(c call) (starlark.Value, error) {
	source := branchOf(c.thread).frame.workspace
	if err := c.unpack("source??", &source); err != nil {
		return nil, err
	}
	env.role.Pool = false
	return env.derive(c, &effect.Derive{Env: env.name, Kind: effect.Instance, Source: source.name(), SourceGrant: source.env().role.Grant})
}

func (env environment) derive(c call, request *effect.Derive) (starlark.Value, error) {
	if err := perform(c, request); err != nil {
		return nil, err
	}
	made := request.Result
	return environment{name: made.Env, workdir: string(made.Workdir), role: env.role, removable: request.Kind != effect.Subdir}.object(), nil
}

func (env environment) remove(c call) (starlark.Value, error) {
	request := &effect.Remove{Env: env.name}
	if err := c.unpack("discard?", &request.Discard); err != nil {
		return nil, err
	}
	if !env.removable {
		return nil, c.errorf("only what clone(), scratch(), instance() or worktree() returned can be removed")
	}
	return starlark.None, perform(c, request)
}
