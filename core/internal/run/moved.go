package run

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"hmz.local/core/internal/effect"
	"hmz.local/core/internal/journal"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/spec"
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

// repairWorktrees points the earlier run's worktrees at their repository, if that has moved.
func (r *Run) repairWorktrees(ctx context.Context) error {
	if r.earlier.move == nil {
		return nil
	}
	var roots []string
	for _, made := range r.earlier.history.Copies() {
		if made.Kind == effect.Worktree {
			roots = append(roots, made.Root)
		}
	}
	var faults []error
	for _, dir := range r.trees() {
		faults = append(faults, r.environment(machine.Local{}, dir).RepairWorktrees(ctx, roots))
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("the workspace has moved from %s: %w", r.earlier.move.From, err)
	}
	return nil
}
