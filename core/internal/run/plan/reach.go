package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/decl"
)

// A Reach lists the variables that the processes of one scope get.
type Reach struct {
	Scope     string   `json:"scope"` // process, environment, agent or verifier
	Role      string   `json:"role,omitempty"`
	CLI       string   `json:"cli,omitempty"`
	Gateway   bool     `json:"gateway,omitempty"` // the CLI gets a throwaway token for its key
	Variables []Shown  `json:"variables"`
	Withheld  []string `json:"withheld"` // the shell's variables that they do not get
}

// A Shown is a variable that is safe to print.
type Shown struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	From      string `json:"from"`
	Secret    bool   `json:"secret"`
	Inherited bool   `json:"inherited"` // from the shell
}

// Reaches says what each scope of a request would get. It starts no agent, and
// the request needs no flow, task or agents.
func Reaches(ctx context.Context, request Request) ([]Reach, error) {
	p, in, err := load(ctx, request)
	if err != nil {
		return nil, err
	}
	roles := p.Flow.Roles
	if p.Request.Flow == "" {
		roles = namedRoles(p, in)
	}
	p.Flow.Roles = slices.Clone(roles)
	for i, role := range roles {
		_, filled := Choose(role, in.agents, in.preset.Agents)
		p.Flow.Roles[i].Optional = !filled
		if !filled {
			err = errors.Join(err, p.Vars.resolveRole(role.Name, p.Settings))
		}
	}
	if err := errors.Join(err, fillAgents(ctx, p, in)); err != nil {
		return nil, err
	}
	separateSecrets(p)
	all := []Reach{reachOf(p, "process", p.Vars.Scopes.Known()), reachOf(p, "environment", p.Vars.commands)}
	for _, role := range roles {
		all = append(all, reachesOfRole(p, role.Name)...)
	}
	return append(all, reachOf(p, "verifier", p.Vars.Scopes.Verifier.Over(p.Vars.commands))), nil
}

// namedRoles returns the roles for a request with no flow: those that the flags and the settings name, and "" for any other.
func namedRoles(p *Plan, in *inputs) (roles []decl.Role) {
	names := slices.AppendSeq([]string{""}, maps.Keys(p.Settings.Scopes.Roles))
	for _, a := range in.agents {
		names = append(names, a.Role)
	}
	for _, t := range p.Vars.typed {
		names = append(names, t.Role)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		roles = append(roles, decl.Role{Name: name})
	}
	return roles
}

// reachesOfRole returns a Reach for each CLI that the role's turns could go to.
func reachesOfRole(p *Plan, role string) (all []Reach) {
	for _, a := range p.Agents.each() {
		if a.Role == role {
			reach := reachOf(p, "agent", p.Vars.of(*a))
			reach.Role, reach.CLI, reach.Gateway = role, a.Adapter.Name, a.Gated()
			all = append(all, reach)
		}
	}
	if len(all) == 0 {
		all = []Reach{reachOf(p, "agent", p.Vars.roles[role].Over(p.Vars.Scopes.Environment.Over(p.Vars.Scopes.Inherited.Passed)))}
		all[0].Role = role
	}
	return all
}

// of returns the variables of an agent's CLI, each with where it comes from.
func (v Vars) of(a launch.Agent) scope.Set {
	set := scope.Set{}
	wider := v.Scopes.Environment.Over(v.Scopes.Known())
	for name, value := range settings.Environ(a.Account.Vars) {
		from := wider[name].From
		if given, isGiven := v.roles[a.Role][name]; isGiven {
			from = given.From
		} else if slices.Contains(a.Account.Variables, name) {
			from = "the account " + a.Adapter.Name + "@" + cmp.Or(a.Provider(), "local")
		} else if wider[name].Value != value {
			from = scope.FromShell
		}
		set[name] = scope.Variable{Value: value, From: from}
	}
	return set
}

func reachOf(p *Plan, name string, set scope.Set) Reach {
	reach := Reach{Scope: name, Variables: []Shown{}, Withheld: []string{}}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		v := set[name]
		shown := Shown{Name: name, Value: p.Masker.Text(v.Value), From: v.From, Inherited: v.From == scope.FromShell}
		if shown.Value != v.Value || p.Vars.Scopes.Hides(name, v.Value) {
			shown.Secret = true
			shown.Value = "****" + secret.Fingerprint(v.Value)
		}
		reach.Variables = append(reach.Variables, shown)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Vars.Scopes.Shell)) {
		_, isSecret := p.Vars.Scopes.Inherited.Withheld[name]
		v, kept := set[name]
		if !kept || isSecret && v.From == scope.FromShell && v != p.Vars.Scopes.Shell[name] {
			reach.Withheld = append(reach.Withheld, name)
		}
	}
	return reach
}
