package run

import (
	"context"
	"maps"
	"slices"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/record/epic"
)

// began describes the run to its epic.
func (r *Run) began() epic.Began {
	began := epic.Began{
		Flow: r.request.Flow, Ref: r.flow.Ref, Task: r.request.Task, Workspace: r.request.Workspace,
		Fenced: !r.request.NoFence, Allowed: r.allowed, Profile: r.request.Profile,
		Resumable: true, Grant: r.flow.Workspace, Envs: r.envSpecs(), Params: map[string]any{}, Budget: r.budget, Version: version.String(),
	}
	began.Folder = paths.Identity(r.request.Workspace)
	if r.earlier != nil && r.earlier.move != nil {
		began.MovedFrom = r.earlier.move.From
	}
	maps.Copy(began.Params, r.params)
	for _, a := range r.agents {
		began.Agents = append(began.Agents, epic.Agent{
			Agent: a.Role, Backend: a.Adapter.Name, Model: a.Model, Effort: a.Effort, Provider: a.Provider(), Grant: r.roleOf(a.Agent).Grant,
			Adapter: a.Adapter.Manifest.Name, AdapterVersion: a.Adapter.Manifest.Version, AdapterSHA256: a.Adapter.SHA256,
			CLIVersion: a.Adapter.CLI.Version,
		})
	}
	return began
}

// input describes the run to its flow.
func (r *Run) input(ctx context.Context) flow.Input {
	input := flow.Input{Task: r.request.Task, Params: r.params, Budget: r.budget, Agents: map[string]flow.Agent{}}
	input.Find = func(caller *flow.Flow, ref string) (*flow.Flow, error) {
		found, err := r.findCallee(caller, ref)
		if err == nil {
			r.keepFlowPrivate(ctx, found)
		}
		return found, err
	}
	if r.mends != nil {
		input.Recall = r.mends.recall
	}
	input.Workdirs = r.workdirs()
	for _, a := range r.agents {
		filled := flow.Agent{CLI: a.Adapter.Name, Model: a.Model, Effort: a.Effort, Aliases: a.Adapter.Manifest.Aliases}
		filled.Lacking = map[string]string{}
		for _, capability := range a.Adapter.Manifest.Capabilities {
			if i := slices.IndexFunc(a.Fallbacks, func(f agent.Agent) bool { return !f.Adapter.Manifest.Can(capability) }); i >= 0 {
				filled.Lacking[string(capability)] = a.Fallbacks[i].Adapter.Name
			} else {
				filled.Capabilities = append(filled.Capabilities, string(capability))
			}
		}
		input.Agents[a.Role] = filled
	}
	return input
}

// findCallee reads each flow once, so that an edit during the run, an agent's
// included, does not change it between two calls.
func (r *Run) findCallee(caller *flow.Flow, ref string) (found *flow.Flow, err error) {
	key := [2]string{caller.Path, ref}
	if r.callees[key] == nil {
		r.callees[key], err = r.sources.find(r.request.Workspace, caller, ref)
	}
	return r.callees[key], err
}
