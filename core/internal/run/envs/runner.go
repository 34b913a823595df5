package envs

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

// runners are the fences of the flows' own processes, which see the copies of their calls on this machine.
type runners struct {
	mu      sync.Mutex
	annexes []annex
}

// An annex belongs to one runner.
type annex struct {
	*machine.Annex
	reach runner.Reach
}

// Here implements [plan.Environments].
func (t *Table) Here(ctx context.Context, place runner.Place) (*environment.Environment, error) {
	if !t.entry(effect.Env(place.Env)).Machine.IsLocal() {
		return nil, nil
	}
	return t.Get(ctx, effect.Env(place.Env), place.Grant)
}

// Share implements [plan.Environments].
func (t *Table) Share(with *machine.Annex, reach runner.Reach) {
	added := annex{with, reach}
	t.runners.mu.Lock()
	t.runners.annexes = append(t.runners.annexes, added)
	t.runners.mu.Unlock()
	t.mu.Lock()
	var made []entry
	for name, e := range t.entries {
		if e.folder != nil && reach.Has(string(name)) {
			made = append(made, e)
		}
	}
	t.mu.Unlock()
	for _, e := range made {
		if e.Machine.IsLocal() && e.Exists(e.Root) {
			t.annex(e.Under(e.folder.parent.Grant), added)
		}
	}
}

// shareCopy lets runners into a clone, a worktree or a scratch folder that has just been made in their calls.
func (t *Table) shareCopy(name effect.Env, made *environment.Environment) {
	t.runners.mu.Lock()
	all := t.runners.annexes
	t.runners.mu.Unlock()
	for _, a := range all {
		if a.reach.Has(string(name)) {
			t.annex(made, a)
		}
	}
}

// annex only notes a failure, since most flows never open a copy themselves.
func (t *Table) annex(made *environment.Environment, a annex) {
	most := a.reach.Widest()
	if !made.Machine.IsLocal() || made.Fencer == nil || made.Grant.Local == grant.None || most == grant.None {
		return
	}
	request := made.Request()
	if most != grant.All {
		request.Grant = grant.Grant{Local: grant.Read, User: grant.None, System: grant.None, Online: grant.None}
	}
	request, err := made.Fencer.Complete(request)
	if err == nil {
		err = a.Add(made.Root, request)
	}
	if err != nil {
		t.stream.Note(fmt.Sprintf("the flow's own code cannot open %s, though its agents and commands can: %v", made.Root, err))
	}
}

// A sharingFencer fences this machine's processes in the run of a flow that restarts. Such a flow is a program, which
// passes the paths of its own files and of its scratch folders from one environment to another.
type sharingFencer struct {
	environment.Fencer
	table *Table
}

func (s sharingFencer) Complete(request layout.Request) (layout.Request, error) {
	p := s.table.plan
	if fence.Within(fence.Resolved(request.Workdir), fence.Resolved(filepath.Join(p.Store, environment.Trials))) {
		return s.Fencer.Complete(request) // a check sees none of the run's folders
	}
	if flowverse.HasFolder(p.Flow) {
		request.FlowFolder = filepath.Dir(p.Flow.Path)
	}
	request.Scratches = nil
	for _, f := range s.table.foldersWhere(func(f *folder) bool { return f.kind == effect.Scratch && f.named && f.parent.lease == nil }) {
		if f.parent.Exists(f.root) {
			request.Scratches = append(request.Scratches, f.root)
		}
	}
	slices.Sort(request.Scratches)
	return s.Fencer.Complete(request)
}
