package run

import (
	"context"
	"io"
	"sync"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/remote"
	"hmz.local/sdk/plugin/failure"
)

// An envTable knows a run's environments. A role's is named like the role, and a
// derived one like the step that made it.
type envTable struct {
	local *machine.Local
	site  *site // this machine's
	// newOutpost returns a machine of a runtime for an instance.
	newOutpost func(of *post, name string) *remote.Outpost

	mu        sync.Mutex
	outposts  []*remote.Outpost
	harnesses map[string]*remote.Outpost // by their entries in affinities
	places    map[effect.Env]place
	folders   map[location]*folder // until removed
}

type location struct {
	on   machine.Machine
	root string
}

type place struct {
	*environment.Environment
	in *folder // nil in a role's own directory
	of *post   // nil on this machine
}

// A folder is a clone, a scratch folder, an instance or a worktree.
type folder struct {
	root, kind string
	parent     *environment.Environment
	source     place           // what it is a copy of; under the table's mu
	calls      map[string]bool // those that have asked for it and not returned well; under the table's mu

	mu      sync.Mutex // held while it is made or removed
	lock    io.Closer  // nil until this run has used it
	removed bool
}

func (t *envTable) place(name effect.Env) place {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.places[name]
}

// get returns an environment that is fit for use, and held to a grant.
func (t *envTable) get(ctx context.Context, name effect.Env, g grant.Grant) (*environment.Environment, error) {
	p := t.place(name)
	if p.in != nil && p.in.isRemoved() {
		return nil, failure.New(failure.NotFound, "the %s %s has been removed", p.in.kind, p.in.root)
	}
	env, err := p.Under(g).Reach(ctx)
	if p.in == nil || err != nil {
		return env, err
	}
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	if p.in.removed || !p.Exists(p.in.root) {
		return nil, failure.New(failure.NotFound, "the %s %s is gone; resume with --redo=N from the effect that made it", p.in.kind, p.in.root)
	}
	return env, p.in.hold(ctx)
}

func (f *folder) isRemoved() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.removed
}

// hold keeps other runs from a clone or a scratch folder. f.mu is held.
func (f *folder) hold(ctx context.Context) (err error) {
	if f.lock != nil || f.kind == effect.Worktree || f.outpost() != nil {
		return nil
	}
	parent, err := f.parent.Reach(ctx)
	if err == nil {
		f.lock, err = parent.Hold(ctx, f.root)
	}
	return err
}

// claim returns the folder at root, locked, and notes that a call has asked for it.
func (t *envTable) claim(parent *environment.Environment, root string, step effect.Step, kind string) *folder {
	at := location{parent.Machine, root}
	for {
		t.mu.Lock()
		f := t.folders[at]
		if f == nil {
			f = &folder{root: root, kind: kind, parent: parent.Under(step.Grant), calls: map[string]bool{}}
			t.folders[at] = f
		}
		f.calls[step.Call] = true
		t.mu.Unlock()
		f.mu.Lock()
		if !f.removed {
			return f
		}
		f.mu.Unlock() // another branch has just removed it
	}
}

// add enters what a step has derived, now or in the run that this one resumes.
func (t *envTable) add(step effect.Step, e *effect.Derive) {
	parent, root := t.place(e.Env), string(e.Result.Root)
	source := parent
	if e.Kind == effect.Instance {
		parent, source = t.hostOf(step, e), t.place(e.Source)
	}
	derived := place{parent.At(string(e.Result.Workdir), false), parent.in, parent.of}
	if root != "" {
		derived.Environment = parent.In(root, derived.Dir)
		derived.in = t.claim(parent.Environment, root, step, e.Kind)
		derived.in.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if root != "" {
		derived.in.source = source
	}
	t.places[e.Result.Env] = derived
}
