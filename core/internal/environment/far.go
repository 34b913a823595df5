package environment

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/bundle"
	"hmz.local/core/internal/fence"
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
	sparing := *source
	sparing.Hidden = func() []string { return slices.Concat(source.Private(), keep) }
	r, err := sparing.tree(ctx)
	if err != nil {
		return nil, "", source.cannot("copy", err)
	}
	root = path.Join(e.Store, "instances", slug(id, 40)+"-"+digest(id))
	if err = e.shell(ctx, purge+`umask 077; purge "$1"; mkdir -p "$1"`, root); err == nil {
		err = r.sendTo(ctx, e.At(root, true), id)
	}
	if err == nil && r.gitDir != "" {
		err = e.At(root, true).detach(ctx)
	}
	return e.At(path.Join(root, r.prefix), true), root, source.cannot("copy", err)
}

func (r *repository) sendTo(ctx context.Context, target *Environment, id string) error {
	e, from := r.env, r.dir
	if fence.Within(e.Store, from) {
		return fmt.Errorf("it holds hmz's home, and so your keys; work in a folder below %s", from)
	}
	if r.gitDir != "" && r.commonDir != path.Join(r.dir, ".git") { // a clone gathers a git folder that lies elsewhere
		from = e.Place(Clones, id+"-outbound")
		defer func() { _ = e.Empty(context.WithoutCancel(ctx), from) }() // the next try empties it first
		if err := e.shell(ctx, purge+`umask 077; mkdir -p "${1%/*}"; purge "$1"`, from); err != nil {
			return err
		}
		if err := r.clone(ctx, from); err != nil {
			return err
		}
	}
	release, err := r.take(ctx, reading)
	if err != nil {
		return err
	}
	defer release()
	skipped := append(e.privateIn(r.dir), ".git/worktrees", ".git/index.lock")
	_, err = e.At(from, true).carryTo(ctx, target, bundle.Choice{Names: []string{"."}, Skip: skipped, AnyLink: true})
	return err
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
