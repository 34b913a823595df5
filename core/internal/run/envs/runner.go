package envs

import (
	"context"
	"fmt"
	"sync"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
)

// runners are the fences of the flows' own processes, which see each copy that the run makes on this machine.
type runners struct {
	mu      sync.Mutex
	annexes []annex
}

// An annex belongs to one runner, whose flow may do no more than most in any of its environments.
type annex struct {
	*machine.Annex
	most grant.Level
}

// Workspace implements [plan.Environments].
func (t *Table) Workspace(ctx context.Context, g grant.Grant) (*environment.Environment, error) {
	return t.Get(ctx, effect.Workspace, g)
}

// Share implements [plan.Environments].
func (t *Table) Share(with *machine.Annex, most grant.Level) {
	added := annex{with, most}
	t.runners.mu.Lock()
	t.runners.annexes = append(t.runners.annexes, added)
	t.runners.mu.Unlock()
	t.mu.Lock()
	var made []entry
	for _, e := range t.entries {
		if e.folder != nil {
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

// shareCopy lets every runner into a clone, a worktree or a scratch folder that has just been made.
func (t *Table) shareCopy(made *environment.Environment) {
	t.runners.mu.Lock()
	all := t.runners.annexes
	t.runners.mu.Unlock()
	for _, a := range all {
		t.annex(made, a)
	}
}

// annex only notes a failure, since most flows never open a copy themselves.
func (t *Table) annex(made *environment.Environment, a annex) {
	if !made.Machine.IsLocal() || made.Fencer == nil || made.Grant.Local == grant.None || a.most == grant.None {
		return
	}
	request := made.Request()
	if a.most != grant.All {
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
