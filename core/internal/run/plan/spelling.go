package plan

import (
	"fmt"
	"maps"
	"slices"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
)

// Spelling finds the keys of the settings and the defaults that look misspelt. hmz would
// silently ignore what such a key says: a fallback, a budget, a role's variables.
type Spelling struct {
	Workspace string
	User      *settings.Settings
	Defaults  settings.Defaults
	CLIs      []string // those that have an adapter here
	// Flow is the one that is about to run. If it is nil, every flow counts.
	Flow *interp.Flow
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
			if _, missed := key.NearMiss(s.Flow.RoleNames()); !missed {
				continue // this spares most runs from loading every other flow
			}
		}
		if warning, missed := key.NearMiss(s.allRoles()); missed {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (s Spelling) allRoles() []string {
	var roles []string
	if s.Flow != nil {
		roles = s.Flow.RoleNames()
	}
	entries, _ := flowverse.List(s.Workspace) // a flow that cannot be found has no role here
	for _, entry := range entries {
		if entry.Flow != nil {
			roles = append(roles, entry.Flow.RoleNames()...)
		}
	}
	return roles
}

// OfDefaults returns a warning for each flow in defaults.yaml that cannot be found, and for
// each role or param that its flow lacks. It skips own, the names of the flow that is
// about to run, since a fault in that flow's defaults refuses the run anyway.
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

func (s Spelling) undeclared(name string, f *interp.Flow) (warnings []string) {
	declared := map[string][]string{"agents": f.RoleNames(), "envs": f.EnvNames(), "params": f.ParamNames()}
	for _, group := range []string{"agents", "envs", "params"} {
		for _, key := range s.Defaults.Keys("flows", name, group) {
			if key.Name != "" && !slices.Contains(declared[group], key.Name) {
				hint := decl.Hint(key.Name, declared[group])
				warnings = append(warnings, fmt.Sprintf("%s: flow %s has no %.80q among its %s; %s", key.Where, name, key.Name, group, hint))
			}
		}
	}
	return warnings
}

// nearMisses returns the warnings that bear on one run.
func nearMisses(p *Plan, in *inputs) []string {
	spelling := Spelling{Workspace: p.Request.Workspace, User: p.Settings, Defaults: in.defaults, Flow: p.Flow}
	spelling.CLIs = slices.Collect(maps.Keys(in.listings))
	for _, cli := range p.installed {
		spelling.CLIs = append(spelling.CLIs, cli.Name)
	}
	shadows := flowverse.Shadows(p.Request.Workspace, p.Request.Flow, p.Flow)
	return slices.Concat(shadows, spelling.OfSettings(), spelling.OfDefaults(p.Request.Flow, p.Flow.Ref, p.Flow.Name))
}
