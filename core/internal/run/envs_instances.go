package run

import (
	"context"
	"errors"
	"maps"
	"slices"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine/remote"
)

// hostOf returns what an instance is made in: a machine of its own, or here the source.
func (t *envTable) hostOf(step effect.Step, e *effect.Derive) place {
	role, source, name := t.place(e.Env), t.place(e.Source), effect.Env(step.ID+" host")
	t.mu.Lock()
	defer t.mu.Unlock()
	host, made := t.places[name]
	switch {
	case made:
	case role.of != nil:
		own := t.newOutpost(role.of, step.ID)
		host, t.outposts = place{Environment: new(*role.Environment), of: role.of}, append(t.outposts, own)
		host.Machine = own
	case source.of == nil:
		host = source
	default:
		host = role
	}
	t.places[name] = host
	return host
}

// instance waits for a machine, and copies the source in.
func (w *world) instance(ctx context.Context, step effect.Step, e *effect.Derive) (derived *environment.Environment, root string, err error) {
	source, err := w.envs.get(ctx, e.Source, e.SourceGrant)
	if err != nil {
		return nil, "", err
	}
	host := w.envs.hostOf(step, e)
	if host.of == nil && source.Machine == host.Machine {
		return w.temporary(ctx, step, source, e)
	}
	reached, err := host.Under(step.Grant).Reach(ctx)
	id := w.lineage + "-" + step.ID
	if err == nil && w.rewound {
		err = w.salvageInstance(ctx, reached, source, id)
	}
	if err == nil {
		derived, root, err = reached.Instance(ctx, source, id, w.envFiles)
	}
	if own, isFar := host.Machine.(*remote.Outpost); isFar && err == nil {
		err = own.Keep(ctx)
	} else if isFar && own.Drops() == 0 { // after a drop, the step is tried again
		err = errors.Join(err, own.Release(ctx), own.Forget())
	}
	return derived, root, err
}

// outpost returns the machine that is the folder's alone, or nil.
func (f *folder) outpost() *remote.Outpost {
	if own, isFar := f.parent.Machine.(*remote.Outpost); isFar && f.kind == effect.Instance {
		return own
	}
	return nil
}

// dismantle removes an instance with all that was derived from it, and gives its machine back. f.mu is held.
func (t *envTable) dismantle(ctx context.Context, f *folder, own *remote.Outpost, how removal) (err error) {
	t.mu.Lock()
	others := slices.DeleteFunc(slices.Collect(maps.Values(t.folders)), func(other *folder) bool { return other == f || other.parent.Machine != own })
	t.mu.Unlock()
	if own.Contained() && how.discard { // nothing outlasts it, and it need not be started for this
		t.drop(others...)
	} else if err = t.removeAll(ctx, others, how); err != nil {
		return err // the machine has work that is not saved
	} else if !own.Contained() {
		err = f.destroy(ctx)
	}
	return errors.Join(err, own.Release(ctx), own.Forget())
}
