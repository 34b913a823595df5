package run

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/flowverse"
)

// Spelling finds the keys of the settings and the defaults that look like slips. Each
// would drop what it says in silence: a fallback, a budget, a role's variables.
type Spelling struct {
	Workspace string
	User      *settings.Settings
	Defaults  settings.Defaults
	CLIs      []string // those that have an adapter here
	// Flow is the one that is about to run. If it is nil, every flow counts.
	Flow *flow.Flow
}

// OfSettings returns a warning for each near miss in settings.yaml.
func (s Spelling) OfSettings() []string {
	warnings := s.User.NearMisses()
	clis := slices.AppendSeq(slices.Clip(s.CLIs), maps.Keys(s.User.CLIs))
	for _, key := range s.User.Keys("accounts") {
		if warning, missed := key.NearMiss(clis); missed {
			warnings = append(warnings, warning)
		}
	}
	for _, key := range s.User.Keys("roles") {
		if s.Flow != nil {
			if _, missed := key.NearMiss(roleNames(s.Flow)); !missed {
				continue // so most runs load no other flow
			}
		}
		if warning, missed := key.NearMiss(s.allRoles()); missed {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (s Spelling) allRoles() []string {
	roles := roleNames(s.Flow)
	entries, _ := flowverse.List(s.Workspace) // a flow that cannot be found has no role here
	for _, entry := range entries {
		roles = append(roles, roleNames(entry.Flow)...)
	}
	return roles
}

func roleNames(f *flow.Flow) (names []string) {
	if f == nil {
		return nil
	}
	for _, role := range f.Roles {
		names = append(names, role.Name)
	}
	return names
}

// OfDefaults returns a warning for each flow in defaults.yaml that cannot be found, and for
// each role or param that its flow lacks. own are the names of the flow that is about to
// run, whose faults refuse the run anyway.
func (s Spelling) OfDefaults(own ...string) []string {
	warnings := s.Defaults.Misnamed()
	for _, key := range s.Defaults.Keys("flows") {
		if slices.Contains(own, key.Name) || flowverse.IsGit(key.Name) {
			continue
		}
		f, err := flowverse.Find(s.Workspace, key.Name)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("%s: no run can use these defaults: %v", key.Where, err))
			continue
		}
		warnings = append(warnings, s.undeclared(key.Name, f)...)
	}
	return warnings
}

func (s Spelling) undeclared(name string, f *flow.Flow) (warnings []string) {
	declared := map[string][]string{"agents": roleNames(f)}
	for _, env := range f.Envs {
		declared["envs"] = append(declared["envs"], env.Name)
	}
	for _, param := range f.Params {
		declared["params"] = append(declared["params"], param.Name)
	}
	for _, group := range []string{"agents", "envs", "params"} {
		for _, key := range s.Defaults.Keys("flows", name, group) {
			if key.Name != "" && !slices.Contains(declared[group], key.Name) {
				hint := cmp.Or(suggest.Hint(key.Name, declared[group]), "it declares none")
				warnings = append(warnings, fmt.Sprintf("%s: flow %s has no %.80q among its %s; %s", key.Where, name, key.Name, group, hint))
			}
		}
	}
	return warnings
}

// nearMisses returns the warnings that bear on this run.
func (r *Run) nearMisses(defaults settings.Defaults) []string {
	spelling := Spelling{Workspace: r.request.Workspace, User: r.user, Defaults: defaults, Flow: r.flow}
	spelling.CLIs = slices.Collect(maps.Keys(r.listings))
	for _, cli := range r.installed {
		spelling.CLIs = append(spelling.CLIs, cli.Name)
	}
	return append(spelling.OfSettings(), spelling.OfDefaults(r.request.Flow, r.flow.Ref, r.flow.Name)...)
}
