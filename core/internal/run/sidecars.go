package run

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/effect"
)

// sidecarsOf returns those of a role whose environments are filled, for an agent with that grant.
func (t *envTable) sidecarsOf(role string, agents grant.Grant) (sidecars []remoteshell.Sidecar) {
	envs := t.site.run.flow.Envs
	declared, _ := t.site.run.role(role)
	for _, s := range declared.Sidecars {
		if t.place(effect.Env(s.Env)).Environment == nil {
			continue
		}
		g := envs[slices.IndexFunc(envs, func(e flow.EnvRole) bool { return e.Name == s.Env })].Grant
		if agents.Local != grant.All && g.Local != grant.None { // or a reviewer could write through it
			g = readOnly(g)
			g.Local = agents.Local
		}
		sidecars = append(sidecars, remoteshell.Sidecar{
			Name: s.Env, Programs: s.Programs, Vars: s.Vars, Timeout: time.Duration(s.Seconds * float64(time.Second)),
			Reach: func(ctx context.Context) (*environment.Environment, error) { return t.bare(ctx, effect.Env(s.Env), g) },
		})
	}
	return sidecars
}

// bare returns an environment with only the variables of its machine and its runtime.
func (t *envTable) bare(ctx context.Context, name effect.Env, g grant.Grant) (*environment.Environment, error) {
	env, err := t.get(ctx, name, g)
	if err != nil {
		return nil, err
	}
	if t.place(name).of != nil {
		env.Vars = environment.Without(env.Vars, slices.DeleteFunc(slices.Collect(maps.Keys(t.site.run.scopes.Environment)), func(name string) bool { return name == "PATH" }))
		return env, nil
	}
	env.Vars = slices.DeleteFunc(slices.Clone(env.Vars), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains([]string{"PATH", "HOME", "USER", "LANG", "TZ"}, name)
	})
	return env, nil
}
