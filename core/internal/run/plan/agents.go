package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// Agents are the filled agent roles, in the flow's order. Each has an agent and its fallbacks.
type Agents []launch.Lineup

// Of returns the agents of a role, which must be filled.
func (all Agents) Of(role string) launch.Lineup {
	return all[slices.IndexFunc(all, func(a launch.Lineup) bool { return a.Role == role })]
}

// each returns every agent that a turn could go to, fallbacks included.
func (all Agents) each() (agents []*launch.Agent) {
	for i := range all {
		agents = append(agents, &all[i].Agent)
		for j := range all[i].Fallbacks {
			agents = append(agents, &all[i].Fallbacks[j])
		}
	}
	return agents
}

// Choose takes the first source that has an agent for role. An agent that names no
// role never fills an optional one, which costs money and was not asked for.
func Choose(role decl.Role, sources ...[]spec.Agent) (spec.Agent, bool) {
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
func Misfits(role decl.Role, chosen spec.Agent, listing adapter.Listing) (reasons []string) {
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

// fillAgents fills the flow's agent roles from the command line, else from the preset.
func fillAgents(ctx context.Context, p *Plan, in *inputs) error {
	fallbacks, err := readFallbacks(p)
	if err != nil {
		return err
	}
	for _, role := range slices.Sorted(maps.Keys(fallbacks)) {
		for _, fallback := range fallbacks[role] {
			fallback.Role = role
			p.fallbacks = append(p.fallbacks, fallback)
		}
	}
	return errors.Join(
		checkRoles(p.Flow, slices.Concat(in.agents, in.preset.Agents, p.fallbacks)...),
		fillRoles(ctx, p, in, p.Flow.Roles, fallbacks))
}

func fillRoles(ctx context.Context, p *Plan, in *inputs, roles []decl.Role, fallbacks map[string][]spec.Agent) error {
	r := resolver{
		workspace: p.Request.Workspace, user: p.Settings, vars: p.Vars, finder: &in.finder, listings: in.listings,
		fallbacks: fallbacks, remote: p.Remote, fenced: !p.Request.NoFence,
	}
	var faults []error
	for _, role := range roles {
		chosen, ok := Choose(role, in.agents, in.preset.Agents)
		if !ok {
			if !role.Optional {
				faults = append(faults, fmt.Errorf("role %s has no agent: add -a %s=CLI, or -a CLI for every role; `hmz plugin list` shows the CLIs", role.Name, role.Name))
			}
			continue
		}
		chosen.Role = role.Name
		lineup, err := r.lineup(ctx, role, chosen)
		if err == nil {
			p.chosen = append(p.chosen, chosen)
			p.Agents = append(p.Agents, lineup)
		} else if !slices.ContainsFunc(faults, func(known error) bool { return known.Error() == err.Error() }) {
			faults = append(faults, err) // a missing CLI is said once, not for each role
		}
	}
	p.Notes = append(p.Notes, r.notes...)
	return errors.Join(faults...)
}

// readFallbacks returns the values of --fallback by role. A role that has none keeps those of the resumed run.
func readFallbacks(p *Plan) (map[string][]spec.Agent, error) {
	for _, rule := range p.Settings.Fallbacks {
		if _, err := account.Find(rule.Place.CLI, rule.Place.Account, p.Settings); errors.Is(err, account.ErrUnknown) {
			p.note(fmt.Sprintf("the fallback for %s in the settings never applies: %s", rule.Place, err))
		}
	}
	fallbacks := map[string][]spec.Agent{}
	if p.Previous() != nil {
		kept, err := failover.ParseFlags(p.Previous().Fallbacks)
		if err != nil {
			return nil, err
		}
		maps.Copy(fallbacks, kept)
		maps.DeleteFunc(fallbacks, func(role string, _ []spec.Agent) bool { return lacksRole(p.Flow, role) })
	}
	typed, err := failover.ParseFlags(p.Request.Fallbacks)
	if _, forAll := typed[""]; forAll {
		clear(fallbacks)
	}
	maps.Copy(fallbacks, typed)
	return fallbacks, err
}

// lacksRole reports whether f has no agent role of that name. "" stands for every role.
func lacksRole(f *interp.Flow, name string) bool {
	return name != "" && !slices.Contains(f.RoleNames(), name)
}

// checkRoles refuses each spec that names a role which f lacks.
func checkRoles(f *interp.Flow, specs ...spec.Agent) (err error) {
	for _, s := range specs {
		if lacksRole(f, s.Role) {
			err = errors.Join(err, undeclared(f, "role", s.Role, f.RoleNames()))
		}
	}
	return err
}

// undeclared returns the error for a name that f does not declare, with a hint from those that it does.
func undeclared(f *interp.Flow, what, name string, known []string) error {
	if hint := suggest.Hint(name, known); hint != "" {
		return fmt.Errorf("flow %s has no %s %q; %s", f.Name, what, name, hint)
	}
	return fmt.Errorf("flow %s has no %s %q", f.Name, what, name)
}

// A resolver turns the spec of an agent into its adapter, account and program.
type resolver struct {
	workspace string
	user      *settings.Settings
	vars      Vars
	finder    *adapter.Finder
	listings  map[string]adapter.Listing
	fallbacks map[string][]spec.Agent // from --fallback, by role
	remote    bool                    // a CLI may have to start on another machine
	fenced    bool

	notes []string // for the user, each once
}

// lineup resolves a role's agent and its fallbacks, which must fit the role as well.
func (r *resolver) lineup(ctx context.Context, role decl.Role, chosen spec.Agent) (launch.Lineup, error) {
	if err := r.vars.resolveRole(role.Name, r.user); err != nil {
		return launch.Lineup{}, err
	}
	first, err := r.agent(ctx, role, chosen)
	if err != nil {
		return launch.Lineup{}, err
	}
	flagged, named := r.fallbacks[role.Name]
	if !named {
		flagged = r.fallbacks[""]
	}
	chosen.CLI = first.Adapter.Name
	lineup := launch.Lineup{Agent: first, Chain: failover.ChainFor(chosen, r.user.Fallbacks, flagged)}
	var faults []error
	for i := range lineup.Chain.Places {
		link := &lineup.Chain.Places[i]
		link.Role = ""
		a := first
		if i > 0 {
			if a, err = r.agent(ctx, role, *link); err != nil {
				faults = append(faults, fmt.Errorf("fallback %s: %w", link, err))
			}
			link.CLI = a.Adapter.Name
			lineup.Fallbacks = append(lineup.Fallbacks, a)
		}
		payer := quota.Payer{CLI: a.Adapter.Name, Account: link.Account, Key: a.Account.KeyID()}
		lineup.Chain.Consumers = append(lineup.Chain.Consumers, quota.Consumer{
			Payer: payer, Model: a.Model, ExtraUsage: a.Consent.ExtraUsage, Metered: a.Gated(), SignIn: a.SignInFile(r.workspace),
		})
	}
	return lineup, errors.Join(faults...)
}

func (r *resolver) agent(ctx context.Context, role decl.Role, chosen spec.Agent) (_ launch.Agent, err error) {
	listing, seen := r.listings[chosen.CLI]
	if !seen {
		if listing, err = r.finder.Show(ctx, chosen.CLI); err != nil {
			return launch.Agent{}, err
		}
		r.listings[chosen.CLI] = listing
	}
	if listing.Err != nil {
		return launch.Agent{}, listing.Usable()
	}
	around, err := r.vars.around(role.Name, listing)
	if err != nil {
		return launch.Agent{}, err
	}
	resolved, err := account.ResolveIn(listing, chosen.Account, r.user, around)
	if err != nil {
		return launch.Agent{}, fmt.Errorf("role %s: %w", role.Name, err)
	}
	if resolved.Program != "" && resolved.Program != listing.CLI.Path {
		r.finder.UseProgram(ctx, &listing, resolved.Program)
	}
	// Another machine may have the CLI that this one lacks.
	if err := listing.Usable(); err != nil && (!r.remote || failure.KindOf(err) != failure.Missing) {
		return launch.Agent{}, err
	}
	a := launch.Agent{
		Role: role.Name, Model: cmp.Or(chosen.Model, resolved.DefaultModel), Effort: chosen.Effort, Adapter: listing,
		Servers: r.vars.servers[role.Name], Consent: r.user.Scopes.Consent(role.Name),
	}
	on := account.Conditions{
		Model: a.Model, Around: around, Trusted: a.Consent.TrustProject, Fenced: r.fenced,
		Workdir: r.workspace, Shared: slices.Collect(maps.Keys(r.vars.Scopes.Environment)),
		Granted: slices.Concat(role.Grant.Read, role.Grant.Write, r.user.Fence.Read, r.user.Fence.Write),
	}
	if a.Account, err = resolved.KeepKeys(ctx, listing, on); err == nil {
		r.noteKeys(a)
		a.Abroad, err = r.remoteLaunch(ctx, a, chosen.Account, on)
	}
	faults := []error{err}
	if !r.remote { // otherwise only the launch knows on which machine the CLI starts
		faults = append(faults, a.Account.Exposure)
	}
	for _, misfit := range Misfits(role, chosen, listing) {
		faults = append(faults, fmt.Errorf("role %s: %s", role.Name, misfit))
	}
	if len(a.Servers) > 0 && !listing.Manifest.Can(plugin.CanMCP) {
		faults = append(faults, fmt.Errorf("role %s: %s cannot take the MCP server %s of the settings; give the role another CLI, or the server to other roles", role.Name, listing.Name, a.Servers[0].Name))
	}
	return a, errors.Join(faults...)
}

// noteKeys tells the user of the keys that the gateway cannot keep for an agent, and whether the agent can read them.
func (r *resolver) noteKeys(a launch.Agent) {
	notes := slices.Clip(a.Account.Notes)
	if len(a.Account.Held) > 0 && !a.Account.AsksDirect() {
		consequence := "so its agent can read that"
		// A tool fence withholds a CLI's keys, except those that the flow's commands get as well.
		manifest, scopes := a.Adapter.Manifest, r.vars.Scopes
		commandsGet := func(name string) bool {
			return scopes.Environment[name].Value != "" || scopes.Inherited.Passed[name].Value != "" && !slices.Contains(manifest.Hushed, name)
		}
		if r.fenced && manifest.ToolFence != nil && !slices.ContainsFunc(a.Account.Held, commandsGet) {
			consequence = "but its agent's commands do not get that"
		}
		notes = append(notes, fmt.Sprintf("%s holds %s itself, outside hmz's gateway, %s", a.Adapter.Name, strings.Join(a.Account.Held, ", "), consequence))
	}
	for _, note := range notes {
		if !slices.Contains(r.notes, note) {
			r.notes = append(r.notes, note)
		}
	}
}

// remoteLaunch returns how an agent's CLI starts on another machine, where it inherits no variable.
// A key that it would take from the shell stays on this machine, behind the gateway.
func (r *resolver) remoteLaunch(ctx context.Context, a launch.Agent, accountName string, on account.Conditions) (there account.Launch, err error) {
	on.Around.Known = environment.Without(on.Around.Known, a.Account.Declined)
	on.Fenced = false // the settings that it reads there are that machine's
	// The CLI's settings stay here, but the server that they name must still be the one that gets the key.
	if server := a.Account.ServerVariable(a.Adapter.Manifest); server != "" && a.Account.Name == "" {
		on.Around.Known = append(slices.Clone(on.Around.Known), server)
	}
	if r.remote {
		there, err = r.remoteAccount(a.Adapter, accountName, on.Around)
	}
	if err == nil && there.Name != "" {
		there, err = there.KeepKeys(ctx, a.Adapter, on)
	}
	for _, name := range a.Account.Declined {
		if slices.Contains(on.Shared, name) { // another machine gives a shared variable to every process, so blank it
			there.Vars = append(there.Vars, name+"=")
		}
	}
	return there, err
}

func (r *resolver) remoteAccount(listing adapter.Listing, name string, around account.Surroundings) (account.Launch, error) {
	around.Inherited = nil
	if name == "" || name == account.Local {
		if gated, err := account.ResolveIn(listing, account.Shell, r.user, around); err == nil {
			return gated, nil
		}
	}
	return account.ResolveIn(listing, name, r.user, around)
}
