package envs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/remote"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// A runtime's affinity lists the machines on which a CLI may run. These two entries name no runtime.
const (
	onTarget = "self"  // the environment's machine
	onHost   = "local" // this machine
)

// placeAgents chooses, before any agent starts, where each agent role's CLI runs when it works in env.
func (t *Table) placeAgents(ctx context.Context, role *remoteRole, lease *remote.Machine, env *environment.Environment) error {
	runtime := role.choice.Runtime
	for _, lineup := range t.plan.Agents {
		affinity := runtime.Affinity
		if len(affinity) == 0 {
			affinity = []string{onTarget, onHost}
			if lineup.PrefersAnchor(ctx, lease) {
				slices.Reverse(affinity)
			}
		}
		var faults error
		for _, name := range affinity {
			near, err := t.harness(ctx, name)
			if err == nil {
				err = lineup.CheckPlace(ctx, near, env)
			}
			if err == nil {
				role.placements[lineup.Role] = launch.Placement{Near: near, Harness: strings.Replace(name, "native", onTarget, 1)}
				faults = nil
				break
			}
			faults = errors.Join(faults, fmt.Errorf("%s: %w", name, err))
		}
		// With no affinity the agent may never work there. If it does, its first turn says what is missing.
		if faults != nil && len(runtime.Affinity) > 0 {
			return failure.New(failure.Unsupported, "no entry of the affinity of %s will do for role %s; add one that does\n%v", runtime, lineup.Role, faults)
		}
	}
	return nil
}

// harness returns the machine that an entry of an affinity names, or nil for the environment's own.
func (t *Table) harness(ctx context.Context, entry string) (machine.Machine, error) {
	if entry == onHost {
		return t.Local, nil
	}
	backend, name, isRuntime := strings.Cut(entry, ":")
	if !isRuntime {
		return nil, nil //nolint:nilnil // the CLI runs beside its work
	}
	runtime, err := t.plan.Settings.Runtime(backend, name)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	lease := t.harnesses[entry]
	if lease == nil {
		lease = t.addLease(&remoteRole{EnvRole: decl.EnvRole{Name: "harness-" + name}, choice: plan.Choice{Runtime: runtime}}, "")
		t.harnesses[entry] = lease
	}
	t.mu.Unlock()
	_, err = lease.Facts(ctx)
	return lease, err
}

// Placement says where the CLI of a new session runs, if an agent role works in the named environment under a grant.
func (t *Table) Placement(role string, name effect.Env, g grant.Grant) launch.Placement {
	var placement launch.Placement
	if e := t.entry(name); e.role != nil {
		placement = e.role.placements[role]
		placement.Harness = cmp.Or(placement.Harness, onTarget)
		placement.Target = e.role.choice.Runtime.String()
		placement.Transient = e.Derived || e.lease.Leased().Holding != ""
	}
	for _, s := range t.plan.Role(role).Sidecars {
		if t.entry(effect.Env(s.Env)).Environment == nil {
			continue // its environment is optional, and was not filled
		}
		inSidecar := t.declared(s.Env).Grant
		if g.Local != grant.All && inSidecar.Local != grant.None { // or a reviewer could write through the sidecar
			inSidecar = ReadOnly(inSidecar)
			inSidecar.Local = g.Local
		}
		placement.Sidecars = append(placement.Sidecars, remoteshell.Sidecar{
			Name: s.Env, Programs: s.Programs, Vars: s.Vars, Timeout: time.Duration(s.Seconds * float64(time.Second)),
			Reach: func(ctx context.Context) (*environment.Environment, error) {
				return t.sidecar(ctx, effect.Env(s.Env), inSidecar)
			},
		})
	}
	return placement
}

// sidecar is like Get, but keeps only the variables of the environment's machine and runtime.
func (t *Table) sidecar(ctx context.Context, name effect.Env, g grant.Grant) (*environment.Environment, error) {
	env, err := t.Get(ctx, name, g)
	if err != nil {
		return nil, err
	}
	if !env.Machine.IsLocal() {
		shared := slices.Collect(maps.Keys(t.plan.Vars.Scopes.Environment))
		env.Vars = environment.Without(env.Vars, slices.DeleteFunc(shared, func(name string) bool { return name == "PATH" }))
		return env, nil
	}
	env.Vars = slices.DeleteFunc(slices.Clone(env.Vars), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains([]string{"PATH", "HOME", "USER", "LANG", "TZ"}, name)
	})
	return env, nil
}

// ReadOnly returns a grant that can read all that g can, and write nothing.
func ReadOnly(g grant.Grant) grant.Grant {
	for _, level := range []*grant.Level{&g.Local, &g.User, &g.System} {
		if *level == grant.All {
			*level = grant.Read
		}
	}
	g.Read = slices.Concat(g.Read, g.Write)
	g.Write = nil
	return g
}
