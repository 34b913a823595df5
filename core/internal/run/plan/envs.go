package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
)

// A Choice is a runtime that could serve an environment role, with the folder and the variables to use there.
type Choice struct {
	Runtime settings.Runtime
	Env     spec.Env
	Vars    scope.Set
}

// fillEnvs fills each of the flow's environment roles with the first of given that names it.
func fillEnvs(ctx context.Context, p *Plan, given []spec.Env) error {
	faults := []error{CheckNeeds(ctx, p.Flow.WorkspaceRole(), p.local(p.Request.Workspace))}
	for _, role := range p.Flow.Envs {
		faults = append(faults, fillEnv(ctx, p, role, given))
	}
	for _, e := range given {
		if effect.Env(e.Role) == effect.Workspace {
			faults = append(faults, errors.New("the workspace is the folder that hmz runs in; run it there instead"))
		} else if roles := p.Flow.EnvNames(); !slices.Contains(roles, e.Role) {
			faults = append(faults, undeclared(p.Flow, "environment", e.Role, roles))
		}
	}
	return errors.Join(faults...)
}

func fillEnv(ctx context.Context, p *Plan, role decl.EnvRole, given []spec.Env) (err error) {
	i := slices.IndexFunc(given, func(e spec.Env) bool { return e.Role == role.Name })
	switch {
	case i < 0 && role.Optional:
		return nil
	case i < 0:
		return fmt.Errorf("role %s has no environment: add -e %[1]s=local/PATH", role.Name)
	}
	chosen := given[i]
	if chosen.Backend != spec.Local {
		if err := fillRemoteEnv(p, role, chosen); err != nil {
			return fmt.Errorf("environment %s: %w", role.Name, err)
		}
		return nil
	}
	if chosen.Workdir, err = localWorkdir(chosen.Workdir, p.Request.Workspace); err != nil {
		return fmt.Errorf("environment %s: %w", role.Name, err)
	}
	p.Envs = append(p.Envs, chosen)
	p.note(fmt.Sprintf("environment %s is %s", role.Name, chosen.Workdir))
	return CheckNeeds(ctx, role, p.local(chosen.Workdir))
}

// localWorkdir reads /~/x as under the home, and /./x and /../x as from the workspace.
func localWorkdir(typed, workspace string) (string, error) {
	dir := typed
	switch first, rest, _ := strings.Cut(typed[1:], "/"); first {
	case "~":
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(home, rest)
	case ".", "..":
		dir = filepath.Join(workspace, first, rest)
	}
	found, err := paths.Workspace(dir)
	if err != nil {
		return "", fmt.Errorf("%s is not a folder that you can reach; make it, or write local/./PATH for one in the workspace", dir)
	}
	return found, nil
}

// fillRemoteEnv looks up a role's runtime and its fallbacks. It connects to none of them.
func fillRemoteEnv(p *Plan, role decl.EnvRole, chosen spec.Env) error {
	first, err := p.Settings.Runtime(chosen.Backend, chosen.Provider)
	if err != nil {
		return err
	}
	fallbacks, err := p.Settings.FallbacksOf(first)
	if p.Previous() != nil {
		fallbacks = nil // the work so far is on the first runtime
	}
	if start, _, _ := strings.Cut(strings.TrimPrefix(chosen.Workdir, "/"), "/"); start == "." || start == ".." {
		chosen.Workdir = path.Join(p.Request.Workspace, chosen.Workdir)
	}
	var choices []Choice
	for i, runtime := range append([]settings.Runtime{first}, fallbacks...) {
		saved := runtime.Workdir
		if strings.HasPrefix(saved, "~") {
			saved = "/" + saved
		}
		env := chosen
		env.Workdir = cmp.Or(chosen.Workdir, saved)
		if i > 0 {
			env = spec.Env{Role: role.Name, Backend: runtime.Backend, Provider: runtime.Name, Workdir: cmp.Or(saved, choices[0].Env.Workdir)}
		}
		if role.Pool {
			env.Workdir = ""
		} else if env.Workdir == "" {
			return fmt.Errorf("%s has no workdir; write %s/PATH, or save one with the runtime", runtime, chosen)
		}
		vars, varsErr := p.Vars.Scopes.On(runtime.Env)
		choices = append(choices, Choice{runtime, env, vars})
		err = errors.Join(err, varsErr)
	}
	p.Runtimes[role.Name] = choices
	p.Envs = append(p.Envs, choices[0].Env)
	return err
}

// CheckNeeds refuses an environment whose machine is smaller than its role needs.
func CheckNeeds(ctx context.Context, role decl.EnvRole, env *environment.Environment) error {
	needs := role.Needs
	if needs.CPUs == 0 && needs.Memory == 0 && needs.GPUs == 0 {
		return nil
	}
	has, err := machine.Measure(ctx, env.Machine, env.Vars, needs.GPUs > 0)
	if err != nil {
		return fmt.Errorf("environment %s: %w", role.Name, err)
	}
	var lacks []string
	if has.CPUs < needs.CPUs {
		lacks = append(lacks, fmt.Sprintf("%d CPUs, and has %d", needs.CPUs, has.CPUs))
	}
	if has.Memory < needs.Memory {
		lacks = append(lacks, fmt.Sprintf("%d MiB of memory, and has %d", needs.Memory>>20, has.Memory>>20))
	}
	if has.GPUs < needs.GPUs {
		lacks = append(lacks, fmt.Sprintf("%d GPUs, and has %d by nvidia-smi and CUDA_VISIBLE_DEVICES", needs.GPUs, has.GPUs))
	}
	if len(lacks) == 0 {
		return nil
	}
	return fmt.Errorf("environment %s needs %s; run on a larger machine, or lower the flow's env(...)", role.Name, strings.Join(lacks, "; "))
}
