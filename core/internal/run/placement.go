package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/remote"
	"hmz.local/sdk/plugin/failure"
)

// The entries of an affinity that name no runtime.
const (
	onTarget = "self"
	onHost   = "local"
)

// placeRoles chooses, before any agent starts, where each role's CLI runs when it works in env.
func (r *Run) placeRoles(ctx context.Context, t *envTable, p *post, env *environment.Environment) error {
	c := p.choices[0]
	p.placements = map[string]agent.Placement{}
	for _, lineup := range r.agents {
		var faults []error
		entries := c.Affinity
		if len(entries) == 0 {
			if entries = []string{onTarget, onHost}; lineup.PrefersAnchor(ctx, env.Machine.(machine.Remote)) {
				slices.Reverse(entries)
			}
		}
		for _, entry := range entries {
			near, err := r.harness(ctx, t, entry)
			if err == nil {
				err = lineup.CheckPlace(ctx, near, env)
			}
			if err == nil {
				p.placements[lineup.Role], faults = agent.Placement{Near: near, Harness: strings.Replace(entry, "native", onTarget, 1)}, nil
				break
			}
			faults = append(faults, fmt.Errorf("%s: %w", entry, err))
		}
		// With no affinity the role may never work there. If it does, its first turn says what is missing.
		if len(faults) > 0 && len(c.Affinity) > 0 {
			return failure.New(failure.Unsupported, "no entry of the affinity of %s will do for role %s; add one that does\n%v", c.Runtime, lineup.Role, errors.Join(faults...))
		}
	}
	return nil
}

// harness returns the machine that an entry of an affinity names, or nil for the target's own.
func (r *Run) harness(ctx context.Context, t *envTable, entry string) (machine.Machine, error) {
	backend, name, isRuntime := strings.Cut(entry, ":")
	if entry == onHost {
		return t.local, nil
	} else if !isRuntime {
		return nil, nil //nolint:nilnil // the CLI runs beside its work
	}
	runtime, err := r.user.Runtime(backend, name)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	far := t.harnesses[entry]
	if far == nil {
		far = t.newOutpost(&post{role: flow.EnvRole{Name: "harness-" + name}, choices: []choice{{Runtime: runtime}}}, "")
		t.harnesses[entry], t.outposts = far, append(t.outposts, far)
	}
	t.mu.Unlock()
	_, err = far.Facts(ctx)
	return far, err
}

// placementOf is for a new session of a role.
func (t *envTable) placementOf(role string, p place, env *environment.Environment) agent.Placement {
	var placement agent.Placement
	if p.of != nil {
		placement = p.of.placements[role]
		placement.Harness, placement.Target = cmp.Or(placement.Harness, onTarget), p.of.choices[0].String()
		placement.Transient = env.Derived || env.Machine.(*remote.Outpost).Leased().Holding != ""
	}
	placement.Sidecars = t.sidecarsOf(role, env.Grant)
	return placement
}
