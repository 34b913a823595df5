// Package envs is a run's table of environments. It brings up the machines of the environment
// roles, makes and removes the folders that a flow derives, and gives the machines back at the end.
package envs

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/branchcopy"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/remote"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// A Table knows a run's environments by name. A role's is named like the role, and
// a derived one like the step that made it. It is safe for concurrent use.
type Table struct {
	Local  *machine.Local
	Fencer environment.Fencer // fences the processes on Local, even in an unfenced run

	life   context.Context // the run's, which ends every wait for a machine
	plan   *plan.Plan
	stream *stream.Stream
	undone *undoneList

	runners  runners
	removing sync.WaitGroup // the fences' scratch folder

	branchLock io.Closer // keeps other runs out of the copy of the run's branch; nil if it has none

	mu        sync.Mutex
	leases    []*remote.Machine          // every other machine, to be given back
	harnesses map[string]*remote.Machine // those that only run CLIs, by their entry in an affinity
	branch    *branchcopy.Copy           // nil until it is open
	entries   map[effect.Env]entry
	folders   map[location]*folder // until they are removed
	delivered map[string]bool      // the commits that the run has landed or published
	kept      map[string]string    // the commits that it has kept, by branch
	keepers   map[string]int       // how many of those branches each commit has
}

// An entry is an environment, and what it belongs to.
type entry struct {
	*environment.Environment
	folder *folder         // the derived folder that it lies in; nil in a role's own
	role   *remoteRole     // nil on this machine
	lease  *remote.Machine // its Machine; nil on this machine
}

// backUp copies here what would be lost with the entry's machine.
func (e entry) backUp(ctx context.Context) error {
	if e.lease == nil {
		return nil
	}
	return e.lease.Keep(ctx)
}

type location struct {
	on   machine.Machine
	root string
}

// A folder is a clone, a scratch folder, an instance or a worktree.
type folder struct {
	root, kind string
	parent     entry // what it was made in

	// The table's mutex guards these five.
	source  entry           // what it is a copy of
	calls   map[string]bool // the calls that have asked for it and not yet returned well
	named   bool            // it has been made, under an ID of the flow's choice
	lasting bool            // it outlasts its calls and the run, since a resume of a flow with state may ask for it again
	work    work

	mu      sync.Mutex // held while it is made or removed; guards the rest
	lock    io.Closer  // keeps other runs out; nil until this run has used it
	removed bool
}

func (f *folder) location() location { return location{f.parent.Machine, f.root} }

// ownLease returns the machine that exists for this folder alone, or nil.
func (f *folder) ownLease() *remote.Machine {
	if f.kind != effect.Instance {
		return nil
	}
	return f.parent.lease
}

// hold keeps other runs from a clone or a scratch folder. f.mu is held.
func (f *folder) hold(ctx context.Context) error {
	if f.lock != nil || f.kind == effect.Worktree || f.ownLease() != nil {
		return nil
	}
	parent, err := f.parent.Reach(ctx)
	if err != nil {
		return err
	}
	f.lock, err = workcopy.Hold(ctx, parent, f.root)
	return err
}

// Plan returns the run's plan, with each environment's runtime and folder as [Open] found them.
func (t *Table) Plan() *plan.Plan { return t.plan }

func (t *Table) entry(name effect.Env) entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.entries[name]
}

// foldersWhere returns the folders that chosen accepts. It calls chosen with t.mu held.
func (t *Table) foldersWhere(chosen func(*folder) bool) []*folder {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(t.folders)), func(f *folder) bool { return !chosen(f) })
}

// Get returns an environment that is fit for use, and held to a grant.
func (t *Table) Get(ctx context.Context, name effect.Env, g grant.Grant) (*environment.Environment, error) {
	e := t.entry(name)
	f := e.folder
	if t.IsRemoved(name) {
		return nil, failure.New(failure.NotFound, "the %s %s has been removed", f.kind, f.root)
	}
	env, err := e.Under(g).Reach(ctx)
	if f == nil || err != nil {
		return env, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.removed || !e.Exists(f.root) {
		return nil, failure.New(failure.NotFound, "the %s %s is gone; resume with --redo=N from the step that made it", f.kind, f.root)
	}
	return env, f.hold(ctx)
}

// IsRemoved reports whether the folder that an environment lies in has been removed.
func (t *Table) IsRemoved(name effect.Env) bool {
	f := t.entry(name).folder
	if f == nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.removed
}

// BackUp follows work in an environment, and copies here what would be lost with its machine.
// It does nothing for a role's own folder, which outlasts the machine.
func (t *Table) BackUp(ctx context.Context, name effect.Env) error {
	if e := t.entry(name); e.Derived {
		return e.backUp(ctx)
	}
	return nil
}

// Drops counts the lost links to the machines that a step on the named environment uses.
func (t *Table) Drops(step effect.Step, name effect.Env) (count int) {
	names := []effect.Env{name, hostName(step)}
	switch e := step.Effect.(type) {
	case *effect.Apply:
		names = append(names, e.Source)
	case *effect.Derive:
		names = append(names, e.Source)
	}
	for _, name := range names {
		if lease := t.entry(name).lease; lease != nil {
			count += lease.Drops()
		}
	}
	return count
}
