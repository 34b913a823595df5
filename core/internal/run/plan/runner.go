package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	contract "hmz.local/sdk/plugin/runner"
)

// Environments are those of a run that is under way.
type Environments interface {
	// Here returns an environment under its grant, or nil if it is on another machine. In a run on a branch, the workspace is the branch's copy.
	Here(ctx context.Context, place runner.Place) (*environment.Environment, error)
	// Share lets a runner into the copies that are in its reach, now and as they are made.
	Share(with *machine.Annex, reach runner.Reach)
}

// flowHome names the home that the run's commands share with a runner. It is "" while the run has no flow that keeps data in files.
func (p *Plan) flowHome() string {
	if r := p.Flow.Runner; r != nil && r.Resume == contract.Restart {
		return nameHome(r, p.Flow.Path)
	}
	if name := p.lastHome.Load(); name != nil {
		return *name
	}
	return ""
}

// StartRunner is the run's [runner.Starter]. One that restarts works in its call's workspace, with the grant and the variables
// of the flow's commands, and has a home of its own. A runner that replays is sealed, and so is one whose workspace is on another machine.
func (p *Plan) StartRunner(ctx context.Context, r *runner.Runner, path string, reach runner.Reach) (_ runner.Process, err error) {
	if p.Request.NoFence {
		ctx = runner.AllowUnfenced(ctx)
	}
	var env *environment.Environment
	if r.Resume == contract.Restart && p.Environments != nil { // a plan that is not being carried out may change nothing
		if env, err = p.Environments.Here(ctx, reach.Workspace); err != nil {
			return nil, err
		}
	}
	if env == nil {
		return runner.Sealed(ctx, r, p.Request.Workspace, path, "run")
	}
	home := nameHome(r, path)
	p.lastHome.Store(&home)
	needs := r.Needs(path)
	callable, err := flowverse.UserFolders() // such a runner imports the flows that it calls into its own process
	if err != nil {
		return nil, err
	}
	needs.Reads = slices.Concat(needs.Reads, callable)
	needs.Folders = p.foldersOf(reach.Envs)
	command := machine.Command{Argv: []string{fence.Resolved(r.Path), "run"}, Dir: env.Dir, Env: env.Vars, Annex: new(machine.Annex)}
	request := env.Request()
	request.Runner = &needs
	request.FlowHome = home
	if err := env.Confine(&command, request); err != nil {
		return nil, err
	}
	process, err := runner.Start(ctx, env.Machine, r, command)
	if err == nil {
		p.Environments.Share(command.Annex, reach)
	}
	return process, err
}

// foldersOf returns the level of each place that is a folder of the user's on this machine.
func (p *Plan) foldersOf(places []runner.Place) map[string]grant.Level {
	dirs := p.Workdirs()
	if p.Branch != nil {
		delete(dirs, string(effect.Workspace)) // the run works in a copy of it
	}
	folders := map[string]grant.Level{}
	for _, place := range places {
		dir := dirs[place.Env]
		if dir != "" && p.Runtimes[place.Env] == nil && place.Grant.Local != grant.None && folders[dir] != grant.All {
			folders[dir] = place.Grant.Local
		}
	}
	return folders
}

// nameHome names the home of the flow in a file. No two flows share one, since it may hold code.
func nameHome(r *runner.Runner, path string) string {
	if filepath.Base(path) == r.Entry {
		path = filepath.Dir(path)
	}
	return environment.FamilyName(strings.TrimSuffix(path, r.Extension))
}
