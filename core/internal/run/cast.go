package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow"
	"hmz.local/sdk/plugin"
)

// cast fills the flow's roles from the command line, else from the project's defaults.
func (r *Run) cast(ctx context.Context, typed, preset []spec.Agent) error {
	if err := r.readFallbacks(); err != nil {
		return err
	}
	return errors.Join(append(r.unknownRoles(slices.Concat(typed, preset, r.typedFallbacks())), r.fill(ctx, r.flow.Roles, typed, preset))...)
}

func (r *Run) fill(ctx context.Context, roles []flow.Role, typed, preset []spec.Agent) error {
	var faults []error
	for _, role := range roles {
		chosen, ok := Choose(role, typed, preset)
		if !ok {
			if !role.Optional {
				faults = append(faults, fmt.Errorf("role %s has no agent: add -a %s=CLI, or -a CLI for every role; `hmz plugin list` shows the CLIs", role.Name, role.Name))
			}
			continue
		}
		chosen.Role = role.Name
		lineup, err := r.lineUp(ctx, role, chosen)
		if err == nil {
			r.chosen, r.agents = append(r.chosen, chosen), append(r.agents, lineup)
		} else if !slices.ContainsFunc(faults, func(known error) bool { return known.Error() == err.Error() }) {
			faults = append(faults, err) // a missing CLI is said once, not for each role
		}
	}
	return errors.Join(faults...)
}

func (r *Run) unknownRoles(specs []spec.Agent) (faults []error) {
	var roles []string
	for _, role := range r.flow.Roles {
		roles = append(roles, role.Name)
	}
	for _, s := range specs {
		if s.Role != "" && !slices.Contains(roles, s.Role) {
			faults = append(faults, errors.New(hinted(fmt.Sprintf("flow %s has no role %q", r.flow.Name, s.Role), s.Role, roles)))
		}
	}
	return faults
}

// Choose takes the first source that has an agent for role. One that names no
// role never fills an optional one, which costs money and was not asked for.
func Choose(role flow.Role, sources ...[]spec.Agent) (spec.Agent, bool) {
	for _, specs := range sources {
		for _, name := range []string{role.Name, ""} {
			i := slices.IndexFunc(specs, func(s spec.Agent) bool { return s.Role == name })
			if i >= 0 && (name != "" || !role.Optional) {
				return specs[i], true
			}
		}
	}
	return spec.Agent{CLI: role.CLI}, role.CLI != "" && !role.Optional
}

// Misfits lists why chosen cannot fill role.
func Misfits(role flow.Role, chosen spec.Agent, listing adapter.Listing) (reasons []string) {
	manifest := listing.Manifest
	if role.CLI != "" && role.CLI != listing.Name && !slices.Contains(manifest.Aliases, role.CLI) {
		reasons = append(reasons, fmt.Sprintf("the flow allows only %s here, not %s; add -a %s=%s", role.CLI, listing.Name, role.Name, role.CLI))
	}
	switch efforts := manifest.Efforts; {
	case chosen.Effort == "", slices.Contains(efforts, chosen.Effort), slices.Contains(efforts, "*"):
	case len(efforts) == 0:
		reasons = append(reasons, fmt.Sprintf("%s has no effort %q, nor any other; leave it out", listing.Name, chosen.Effort))
	default:
		reasons = append(reasons, fmt.Sprintf("%s has no effort %q; use one of: %s", listing.Name, chosen.Effort, strings.Join(efforts, ", ")))
	}
	for _, need := range role.Needs {
		if !manifest.Can(plugin.Capability(need)) {
			reasons = append(reasons, fmt.Sprintf("the flow needs the capability %q, which %s lacks; `hmz plugin list` shows the other CLIs", need, listing.Name))
		}
	}
	return reasons
}

func hinted(message, typed string, known []string) string {
	if hint := suggest.Hint(typed, known); hint != "" {
		return message + "; " + hint
	}
	return message
}

// role returns the flow's role of that name, if it declares one.
func (r *Run) role(name string) (role flow.Role, declared bool) {
	if i := slices.IndexFunc(r.flow.Roles, func(role flow.Role) bool { return role.Name == name }); i >= 0 {
		return r.flow.Roles[i], true
	}
	return role, false
}

func (r *Run) roleOf(a agent.Agent) flow.Role {
	role, _ := r.role(a.Role) // an agent fills a declared one
	return role
}
