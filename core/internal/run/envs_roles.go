package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
)

// castEnvs fills the flow's environment roles from the command line, else from
// the presets, and checks that the machine has what each needs.
func (r *Run) castEnvs(ctx context.Context, preset []spec.Env) error {
	typed, err := spec.ParseEnvs(r.request.Envs)
	if err != nil {
		return err
	}
	given := slices.Concat(typed, preset)
	faults := []error{checkNeeds(ctx, r.flow.WorkspaceRole(), r.environment(machine.Local{}, r.request.Workspace))}
	var roles []string
	for _, role := range r.flow.Envs {
		roles, faults = append(roles, role.Name), append(faults, r.chooseEnv(ctx, role, given))
	}
	for _, e := range given {
		if effect.Env(e.Role) == effect.Workspace {
			faults = append(faults, errors.New("the workspace is the folder that hmz runs in; run it there instead"))
		} else if !slices.Contains(roles, e.Role) {
			faults = append(faults, errors.New(hinted(fmt.Sprintf("flow %s has no environment %q", r.flow.Name, e.Role), e.Role, roles)))
		}
	}
	return errors.Join(faults...)
}

func (r *Run) chooseEnv(ctx context.Context, role flow.EnvRole, given []spec.Env) error {
	if i := slices.IndexFunc(given, func(e spec.Env) bool { return e.Role == role.Name }); i >= 0 {
		return r.fillEnv(ctx, role, given[i])
	} else if !role.Optional {
		return fmt.Errorf("role %s has no environment: add -e %[1]s=local/PATH", role.Name)
	}
	return nil
}

func (r *Run) fillEnv(ctx context.Context, role flow.EnvRole, chosen spec.Env) (err error) {
	if chosen.Backend != spec.Local {
		if err := r.choosePost(role, chosen); err != nil {
			return fmt.Errorf("environment %s: %w", role.Name, err)
		}
		return nil
	}
	if chosen.Workdir, err = r.localWorkdir(chosen.Workdir); err != nil {
		return fmt.Errorf("environment %s: %w", role.Name, err)
	}
	r.envs = append(r.envs, chosen)
	r.notes = append(r.notes, fmt.Sprintf("environment %s is %s", role.Name, chosen.Workdir))
	return checkNeeds(ctx, role, r.environment(machine.Local{}, chosen.Workdir))
}

// localWorkdir reads /~/x as under the home, and /./x and /../x as from the workspace.
func (r *Run) localWorkdir(typed string) (string, error) {
	dir := typed
	switch first, rest, _ := strings.Cut(typed[1:], "/"); first {
	case "~":
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(home, rest)
	case ".", "..":
		dir = filepath.Join(r.request.Workspace, first, rest)
	}
	found, err := paths.Workspace(dir)
	if err != nil {
		return "", fmt.Errorf("%s is not a folder that you can reach; make it, or write local/./PATH for one in the workspace", dir)
	}
	return found, nil
}

func checkNeeds(ctx context.Context, role flow.EnvRole, env *environment.Environment) error {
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

func (r *Run) environment(on machine.Machine, dir string) *environment.Environment {
	return &environment.Environment{
		Machine: on, Dir: dir, Root: dir, Store: r.envStore,
		Vars: r.commandVars.Environ(), CheckVars: r.scopes.Verifier.Environ(),
		UserVariables: slices.Collect(maps.Keys(r.scopes.Known())), Masker: r.masker,
		Hidden: func() []string {
			hidden, _ := r.private.paths()
			return hidden
		},
	}
}

// workdirs returns each filled role's folder, the workspace's too.
func (r *Run) workdirs() map[string]string {
	dirs := map[string]string{string(effect.Workspace): r.request.Workspace}
	for _, e := range r.envs {
		dirs[e.Role] = e.Workdir
	}
	return dirs
}

// envSpecs returns the environments as the epic and the journal record them.
func (r *Run) envSpecs() (specs []string) {
	for _, e := range r.envs {
		specs = append(specs, e.String())
	}
	return specs
}

// recordedEnvs reads what envSpecs wrote, less the roles that f no longer declares.
func recordedEnvs(specs []string, f *flow.Flow) (envs []spec.Env, err error) {
	for _, text := range specs {
		// Not as a list, since a path may have a comma in it.
		name, place, _ := strings.Cut(text, "=")
		env, fault := spec.ParseEnv(name, place)
		if slices.ContainsFunc(f.Envs, func(role flow.EnvRole) bool { return role.Name == name }) {
			envs, err = append(envs, env), errors.Join(err, fault)
		}
	}
	return envs, err
}
