package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

// PolicyFor returns the fence of one of a flow's roles: an agent's in the
// workspace, or that of the commands in an environment. Of the request it needs
// only the flow and what fills that role. It starts no run.
func PolicyFor(ctx context.Context, request Request, role string) (fence.Policy, error) {
	request.Resume = nil
	envs, err := spec.ParseEnvs(request.Envs)
	if err != nil {
		return fence.Policy{}, err
	}
	r, asked, err := read(ctx, request)
	if err != nil {
		return fence.Policy{}, err
	}
	specs, preset := asked.agents, asked.preset
	key := "environment " + role
	if declared, ok := r.role(role); ok {
		declared.Optional = false
		key, err = "role "+role, errors.Join(append(r.unknownRoles(specs), r.fill(ctx, []flow.Role{declared}, specs, preset.Agents))...)
	} else if i := slices.IndexFunc(r.flow.Envs, func(declared flow.EnvRole) bool { return declared.Name == role }); i >= 0 {
		declared := r.flow.Envs[i]
		declared.Optional, declared.Needs = false, flow.Needs{}
		err = r.chooseEnv(ctx, declared, append(envs, preset.Envs...))
	} else if effect.Env(role) != effect.Workspace {
		err = errors.New(hinted(fmt.Sprintf("flow %s has no role %q", r.flow.Name, role), role, r.roleNames()))
	}
	if err == nil {
		r.params = map[string]any{} // only the private ones bear on a fence, and the rest may be missing
		for name, text := range preset.Params {
			r.params[name] = text
		}
		err = r.keepPrivate(ctx, asked.params)
	}
	if err != nil {
		return fence.Policy{}, err
	}
	r.installed, _ = r.finder.Installed(ctx)
	r.installed = append(r.installed, r.accountHomes()...)
	plan, err := layout.Resolve(r.complete(r.fenceRequests()[key]))
	if err != nil {
		return fence.Policy{}, err
	}
	return plan.Policy, nil
}

func (r *Run) roleNames() (names []string) {
	for _, role := range r.flow.Roles {
		names = append(names, role.Name)
	}
	for _, role := range r.flow.Envs {
		names = append(names, role.Name)
	}
	return append(names, string(effect.Workspace))
}
