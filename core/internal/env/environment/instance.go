package environment

import (
	"context"
	"fmt"
	"path"
	"slices"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
)

// Instance copies source to a folder of e's machine, as a clone with that id. Files at the
// paths in keep stay behind. It returns the place of source's workdir in the copy, and the copy's root.
func (e *Environment) Instance(ctx context.Context, source *Environment, id string, keep []string) (_ *Environment, root string, err error) {
	sparing := *source
	sparing.Hidden = func() []string { return slices.Concat(source.Private(), keep) }
	r, err := sparing.tree(ctx)
	if err != nil {
		return nil, "", source.cannot("copy", err)
	}
	root = e.InstancePlace(id)
	if err = e.shell(ctx, purge+`umask 077; purge "$1" "$2"; mkdir -p "$1"`, root, copies.SideOf(e.Store, root)); err == nil {
		err = r.sendTo(ctx, e.At(root, true), id)
	}
	if err == nil && r.gitDir != "" {
		err = e.At(root, true).detach(ctx)
	}
	if err == nil {
		err = e.At(root, true).adopt(ctx, r.shownTop())
	}
	return e.In(root, path.Join(root, r.prefix)), root, source.cannot("copy", err)
}

// InstancePlace returns where the instance with that id lies.
func (e *Environment) InstancePlace(id string) string {
	return path.Join(e.Store, Instances, nameFor(id))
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
