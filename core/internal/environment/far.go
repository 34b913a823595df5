package environment

import (
	"context"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/bundle"
	"hmz.local/core/internal/machine"
)

// Reach returns e fit for use. If its machine is another, that waits for the link.
func (e *Environment) Reach(ctx context.Context) (*Environment, error) {
	far, isFar := e.Machine.(machine.Remote)
	if !isFar {
		return e, nil
	}
	facts, err := far.Facts(ctx)
	reached := *e
	reached.Store, reached.Vars = facts.Store, slices.Concat(Without(facts.Env, e.Hushed), e.Named)
	return &reached, err
}

// Without returns the NAME=value entries whose names are not among names.
func Without(vars, names []string) []string {
	return slices.DeleteFunc(slices.Clone(vars), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}

// Instance copies source to a folder of e's machine, as a clone with that id. Files at the
// paths in keep stay behind. It returns the place of source's workdir in the copy, and the copy's root.
func (e *Environment) Instance(ctx context.Context, source *Environment, id string, keep []string) (_ *Environment, root string, err error) {
	staged := source.Place(Clones, id+"-outbound")
	defer func() { _ = source.Empty(context.WithoutCancel(ctx), staged) }() // the next try empties it first
	if err := source.shell(ctx, purge+`umask 077; mkdir -p "${1%/*}"; purge "$1"`, staged); err != nil {
		return nil, "", err
	}
	sparing := *source
	sparing.Hidden = func() []string { return slices.Concat(source.Private(), keep) }
	clone, err := sparing.Clone(ctx, staged)
	if err != nil {
		return nil, "", err
	}
	root = path.Join(e.Store, "instances", slug(id, 40)+"-"+digest(id))
	if err := e.shell(ctx, purge+`umask 077; purge "$1"; mkdir -p "$1"`, root); err != nil {
		return nil, "", err
	}
	_, err = source.At(staged, true).carryTo(ctx, e.At(root, true), bundle.Choice{Names: []string{"."}, AnyLink: true})
	return e.At(root+strings.TrimPrefix(clone.Dir, staged), true), root, source.cannot("copy", err)
}

func (e *Environment) carryTo(ctx context.Context, target *Environment, choice bundle.Choice) (unmatched []string, err error) {
	from, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := target.Machine.OpenDir(target.Dir)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	return machine.Carry(ctx, from, to, choice)
}

// Resolve returns the path of a folder on e's machine, after links.
func (e *Environment) Resolve(ctx context.Context, dir string) (string, error) {
	var resolved strings.Builder
	err := e.tool(ctx, machine.Command{Argv: []string{"/bin/sh", "-ec", `cd "$1"; pwd -P`, "sh", dir}, Dir: "/", Env: e.Vars}, nil, &resolved)
	return strings.TrimSuffix(resolved.String(), "\n"), err
}
