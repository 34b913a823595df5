package run

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
)

// follow takes the earlier run to the place where its workspace is now. Every path
// of its request that lay in the workspace moves along.
func (e *earlier) follow(workspace string) {
	e.move = journal.NewMove(e.Began.Workspace, workspace)
	e.history.Follow(e.move)
	e.Flow = e.move.Path(e.Flow)
	for name, text := range e.Params {
		e.Params[name] = e.move.Path(text)
	}
	for i, file := range e.EnvFiles {
		e.EnvFiles[i] = e.move.Path(file)
	}
	for i, text := range e.Envs {
		role, place, _ := strings.Cut(text, "=")
		env, err := spec.ParseEnv(role, place)
		if err == nil && env.Backend == spec.Local {
			env.Workdir = e.move.Path(env.Workdir)
			e.Envs[i] = env.String()
		}
	}
}

// repairCopies points the earlier run's worktrees and clones at their original, if that has moved.
func (r *Run) repairCopies(ctx context.Context) error {
	move := r.earlier.move
	if move == nil {
		return nil
	}
	var roots []string
	var faults []error
	for _, made := range r.earlier.history.Copies() {
		faults = append(faults, copies.Follow(ctx, r.envStore, made.Root, move.From, move.To))
		if made.Kind == effect.Worktree {
			roots = append(roots, made.Root)
		}
	}
	for _, dir := range r.trees() {
		faults = append(faults, r.environment(machine.Local{}, dir).RepairWorktrees(ctx, roots))
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("the workspace has moved from %s: %w", move.From, err)
	}
	return nil
}

// namesake returns the folder that the run has derived from parent under root's name,
// or else root. The two differ if parent has moved since, as root is placed by its path.
func (t *envTable) namesake(parent *environment.Environment, root, kind string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for at, f := range t.folders {
		if at.on == parent.Machine && f.kind == kind && f.parent.Dir == parent.Dir && path.Base(at.root) == path.Base(root) {
			return at.root
		}
	}
	return root
}
