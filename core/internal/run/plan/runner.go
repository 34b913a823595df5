package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	contract "hmz.local/sdk/plugin/runner"
)

// Environments are those of a run that is under way.
type Environments interface {
	// Workspace returns the workspace under a grant. In a run on a branch, that is the branch's copy.
	Workspace(ctx context.Context, g grant.Grant) (*environment.Environment, error)
	// Share lets a runner into the run's copies, now and as they are made, up to a level.
	Share(with *machine.Annex, most grant.Level)
}

// foreignFlows is what a run learns, as it goes on, of its flows in other languages.
type foreignFlows struct {
	called sync.Map               // by its file, the flow that was last found there for a call
	home   atomic.Pointer[string] // names the home of the last runner that was started with one
}

// flowHome names the home that the run's commands share with a runner. It is "" while the run has no flow that keeps data in files.
func (p *Plan) flowHome() string {
	if r := p.Flow.Runner; r != nil && r.Resume == contract.Restart {
		return nameHome(r, p.Flow.Path)
	}
	if name := p.foreign.home.Load(); name != nil {
		return *name
	}
	return ""
}

// StartRunner is the run's [runner.Starter]. A runner that replays is sealed. One that restarts works in the
// workspace, with the grant and the variables of the flow's commands, and has a home of its own.
func (p *Plan) StartRunner(ctx context.Context, r *runner.Runner, path string) (runner.Process, error) {
	if p.Request.NoFence {
		ctx = runner.AllowUnfenced(ctx)
	}
	if r.Resume != contract.Restart || p.Environments == nil { // a plan that is not being carried out may change nothing
		return runner.Sealed(ctx, r, p.Request.Workspace, path, "run")
	}
	home := nameHome(r, path)
	p.foreign.home.Store(&home)
	needs := r.Needs(path)
	callable, err := flowverse.UserFolders() // such a runner imports the flows that it calls into its own process
	if err != nil {
		return nil, err
	}
	needs.Reads = slices.Concat(needs.Reads, callable)
	workspace := p.reachOf(&needs)
	env, err := p.Environments.Workspace(ctx, workspace)
	if err != nil {
		return nil, err
	}
	command := machine.Command{Argv: []string{fence.Resolved(r.Path), "run"}, Dir: env.Dir, Env: env.Vars, Annex: new(machine.Annex)}
	request := env.Request()
	request.Runner = &needs
	request.FlowHome = home
	if err := env.Confine(&command, request); err != nil {
		return nil, err
	}
	process, err := runner.Start(ctx, env.Machine, r, command)
	if err == nil {
		p.Environments.Share(command.Annex, widestLevel(workspace, needs))
	}
	return process, err
}

// reachOf returns the grant of a runner's flow in the workspace, and gives needs its environments on this machine.
// A called flow gets its own grant, and no folder of a role, since its roles are not the run's.
func (p *Plan) reachOf(needs *layout.Runner) grant.Grant {
	if found, isCalled := p.foreign.called.Load(needs.Flow); isCalled && needs.Flow != p.Flow.Path {
		if own := p.Flow.Workspace.Lend(found.(*interp.Flow).Workspace); p.Flow.Workspace.Covers(own) {
			return own
		}
		return p.Flow.Workspace
	}
	needs.Folders = map[string]grant.Level{}
	dirs := p.Workdirs()
	for _, role := range p.Flow.Envs {
		if dir := dirs[role.Name]; dir != "" && p.Runtimes[role.Name] == nil && needs.Folders[dir] != grant.All {
			needs.Folders[dir] = role.Grant.Local
		}
	}
	return p.Flow.Workspace
}

// widestLevel returns the most that a runner may do in the workspace or in any other of its environments.
func widestLevel(workspace grant.Grant, needs layout.Runner) grant.Level {
	levels := []grant.Level{workspace.Local}
	for _, level := range needs.Folders {
		levels = append(levels, level)
	}
	for _, level := range []grant.Level{grant.All, grant.Read} {
		if slices.Contains(levels, level) {
			return level
		}
	}
	return grant.None
}

// nameHome names the home of the flow in a file. No two flows share one, since it may hold code.
func nameHome(r *runner.Runner, path string) string {
	if filepath.Base(path) == r.Entry {
		path = filepath.Dir(path)
	}
	return environment.FamilyName(strings.TrimSuffix(path, r.Extension))
}
