package interp

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/sdk/plugin/failure"
)

// takeEnvs fills the roles of the run's own flow, each of which names its environment.
func (f *frame) takeEnvs(workdirs map[string]string) error {
	fill := func(role decl.EnvRole) envArg {
		return envArg{environment{name: effect.Env(role.Name), workdir: workdirs[role.Name], role: role}.object()}
	}
	f.workspace, f.envs = fill(f.flow.WorkspaceRole()), map[string]envArg{}
	for _, role := range f.flow.Envs {
		if _, filled := workdirs[role.Name]; filled {
			f.envs[role.Name] = fill(role)
		} else if !role.Optional {
			return raise(failure.Missing, "no environment fills the role %s", role.Name)
		}
	}
	return nil
}

// passEnvs fills a callee's roles with the environments given, else with the
// caller's of the same names.
func (f *frame) passEnvs(given dictOf[starlark.Value], caller *frame) error {
	var faults []error
	var names []string
	offered := maps.Clone(caller.envs)
	for _, entry := range given {
		var env envArg
		if entry.value == starlark.None {
			delete(offered, entry.name)
		} else if pool, _ := handleOf[environment](entry.value); pool.role.Pool {
			offered[entry.name] = envArg{pool.object()}
		} else if err := env.Unpack(entry.value); err != nil {
			return fmt.Errorf("envs: %s %w", entry.name, err)
		} else {
			offered[entry.name] = env
		}
	}
	var err error
	f.workspace, err = f.workspace.env().lend(f.flow.WorkspaceRole())
	f.envs, faults = map[string]envArg{}, append(faults, err)
	for _, role := range f.flow.Envs {
		names = append(names, role.Name)
		if env, filled := offered[role.Name]; filled {
			f.envs[role.Name], err = env.env().lend(role)
			faults = append(faults, err)
		} else if !role.Optional {
			faults = append(faults, fmt.Errorf("role %s has no environment; add envs = {%[1]q: ENVIRONMENT}", role.Name))
		}
	}
	for _, entry := range given {
		if !slices.Contains(names, entry.name) {
			faults = append(faults, fmt.Errorf("it has no environment %q; %s", entry.name, decl.Hint(entry.name, names)))
		}
	}
	return errors.Join(faults...)
}

// lend returns env in a callee's role. That may ask for no more than the caller
// declared, which is all that was checked before the run.
func (env environment) lend(role decl.EnvRole) (envArg, error) {
	has := env.role
	role.Grant = has.Grant.Lend(role.Grant)
	err := permit.CheckGrant(role.Name, role.Grant, has.Name, has.Grant)
	switch {
	case has.Pool && !role.Pool:
		err = fmt.Errorf("%s needs a folder, and %s is a pool; pass its instance()", role.Name, has.Name)
	case err == nil && (role.Needs.CPUs > has.Needs.CPUs || role.Needs.Memory > has.Needs.Memory || role.Needs.GPUs > has.Needs.GPUs):
		err = fmt.Errorf("%s needs %s; declare as much for %s in this flow", role.Name, role.Needs, has.Name)
	}
	env.role, env.removable = role, false
	return envArg{env.object()}, err
}

func (f *frame) envsObject() *object {
	envs := starlark.StringDict{}
	for _, role := range f.flow.Envs {
		envs[role.Name] = starlark.None
		if env, ok := f.envs[role.Name]; ok {
			envs[role.Name] = env.object
		}
	}
	return newObject("ctx.envs", envs)
}
