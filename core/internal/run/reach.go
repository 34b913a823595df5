package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow"
)

// A Reach is what the processes of one scope get.
type Reach struct {
	Scope     string   `json:"scope"` // process, environment, agent or verifier
	Role      string   `json:"role,omitempty"`
	CLI       string   `json:"cli,omitempty"`
	Gateway   bool     `json:"gateway,omitempty"` // the CLI gets a throwaway token for its key
	Variables []Shown  `json:"variables"`
	Withheld  []string `json:"withheld"` // of the shell's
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
	r, asked, err := read(ctx, request)
	if err != nil {
		return nil, err
	}
	roles := r.flow.Roles
	if r.request.Flow == "" {
		roles = r.namedRoles(asked)
	}
	r.flow.Roles = slices.Clone(roles)
	for i, role := range roles {
		_, filled := Choose(role, asked.agents, asked.preset.Agents)
		if r.flow.Roles[i].Optional = !filled; !filled {
			err = errors.Join(err, r.equipRole(role))
		}
	}
	if err = errors.Join(err, r.cast(ctx, asked.agents, asked.preset.Agents)); err != nil {
		return nil, err
	}
	r.separateSecrets()
	all := []Reach{r.reach("process", r.scopes.Known()), r.reach("environment", r.commandVars)}
	for _, role := range roles {
		all = append(all, r.reachesOf(role.Name)...)
	}
	return append(all, r.reach("verifier", r.scopes.Verifier.Over(r.commandVars))), nil
}

// namedRoles stands in for a flow's: those that the flags and the settings name, and "" for any other.
func (r *Run) namedRoles(asked wishes) (roles []flow.Role) {
	names := slices.AppendSeq([]string{""}, maps.Keys(r.user.Scopes.Roles))
	for _, a := range asked.agents {
		names = append(names, a.Role)
	}
	for _, t := range r.typedVars {
		names = append(names, t.Role)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		roles = append(roles, flow.Role{Name: name})
	}
	return roles
}

// reachesOf has one for each CLI that the role's turns could go to.
func (r *Run) reachesOf(role string) (all []Reach) {
	for _, a := range r.places() {
		if a.Role == role {
			reach := r.reach("agent", r.sourcesOf(*a))
			reach.Role, reach.CLI, reach.Gateway = role, a.Adapter.Name, a.Gated()
			all = append(all, reach)
		}
	}
	if len(all) == 0 {
		all = []Reach{r.reach("agent", r.roleVars[role].Over(r.scopes.Environment.Over(r.scopes.Inherited.Passed)))}
		all[0].Role = role
	}
	return all
}

func (r *Run) sourcesOf(a agent.Agent) scope.Set {
	set, wider := scope.Set{}, r.scopes.Environment.Over(r.scopes.Known())
	for name, value := range settings.Environ(a.Account.Vars) {
		from := wider[name].From
		if given, isGiven := r.roleVars[a.Role][name]; isGiven {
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

func (r *Run) reach(name string, set scope.Set) Reach {
	reach := Reach{Scope: name, Variables: []Shown{}, Withheld: []string{}}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		v := set[name]
		shown := Shown{Name: name, Value: r.masker.Text(v.Value), From: v.From, Inherited: v.From == scope.FromShell}
		if shown.Secret = shown.Value != v.Value || r.scopes.Hides(name, v.Value); shown.Secret {
			shown.Value = "****" + secret.Fingerprint(v.Value)
		}
		reach.Variables = append(reach.Variables, shown)
	}
	for _, name := range slices.Sorted(maps.Keys(r.scopes.Shell)) {
		_, isSecret := r.scopes.Inherited.Withheld[name]
		v, kept := set[name]
		if !kept || isSecret && v.From == scope.FromShell && v != r.scopes.Shell[name] {
			reach.Withheld = append(reach.Withheld, name)
		}
	}
	return reach
}
