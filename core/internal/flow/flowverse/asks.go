package flowverse

import (
	"slices"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/interp"
)

// An Ask is one thing that a flow wants to be let do.
type Ask struct {
	Flow string `json:"flow"` // its name in the module
	Kind string `json:"kind"` // role, commands, environment, trusted or skill
	Name string `json:"name"`
	Text string `json:"text"`
	// Wider says that the release before did not ask for as much. Was is what it did ask.
	Wider bool   `json:"wider"`
	Was   string `json:"was"`

	grant *grant.Grant
}

// asks covers hidden flows too, since the others can call them.
func asks(module *interp.Module) (all []Ask) {
	for _, f := range module.Flows {
		granted := func(kind, name string, g grant.Grant) {
			all = append(all, Ask{Flow: f.Name, Kind: kind, Name: name, Text: g.String(), grant: &g})
		}
		for _, role := range f.Roles {
			granted("role", role.Name, role.Grant)
			for _, ref := range role.Skills {
				all = append(all, Ask{Flow: f.Name, Kind: "skill", Name: role.Name, Text: skill.Shown(ref)})
			}
		}
		granted("commands", "workspace", f.Workspace)
		for _, env := range f.Envs {
			granted("environment", env.Name, env.Grant)
		}
		for _, command := range f.Trusted {
			all = append(all, Ask{Flow: f.Name, Kind: "trusted", Name: command.Name, Text: command.String()})
		}
	}
	return all
}

// markWider marks each of now that nothing in before covers.
func markWider(now, before []Ask) {
	for i := range now {
		ask := &now[i]
		ask.Wider = !slices.ContainsFunc(before, func(old Ask) bool {
			if old.Flow != ask.Flow || old.Kind != ask.Kind || old.Name != ask.Name {
				return false
			}
			if ask.Kind != "skill" { // a role has many
				ask.Was = old.Text
			}
			return old.Text == ask.Text || old.grant != nil && old.grant.Covers(*ask.grant)
		})
	}
}
