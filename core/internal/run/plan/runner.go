package plan

import (
	"context"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	contract "hmz.local/sdk/plugin/runner"
)

// StartRunner is the run's [runner.Starter]. A runner that replays is sealed. One that restarts works in the
// workspace, with the grant and the variables of the flow's commands.
func (p *Plan) StartRunner(ctx context.Context, r *runner.Runner, path string) (runner.Process, error) {
	if p.Request.NoFence {
		ctx = runner.AllowUnfenced(ctx)
	}
	if r.Resume != contract.Restart || p.Environments == nil { // a plan that is not being carried out may change nothing
		return runner.Sealed(ctx, r, p.Request.Workspace, path, "run")
	}
	env, err := p.Environments(effect.Workspace).Under(p.Flow.Workspace).Reach(ctx)
	if err != nil {
		return nil, err
	}
	command := machine.Command{Argv: []string{fence.Resolved(r.Path), "run"}, Dir: env.Dir, Env: env.Vars}
	request := env.Request()
	request.Runner = new(r.Needs(path))
	if err := env.Confine(&command, request); err != nil {
		return nil, err
	}
	return runner.Start(ctx, env.Machine, r, command)
}
