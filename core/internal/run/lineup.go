package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// lineUp resolves a role's agent and its fallbacks, which must fit the role as well.
func (r *Run) lineUp(ctx context.Context, role flow.Role, chosen spec.Agent) (agent.Lineup, error) {
	if err := r.equipRole(role); err != nil {
		return agent.Lineup{}, err
	}
	first, err := r.place(ctx, role, chosen)
	if err != nil {
		return agent.Lineup{}, err
	}
	flagged, named := r.fallbacks[role.Name]
	if !named {
		flagged = r.fallbacks[""]
	}
	chosen.CLI = first.Adapter.Name
	lineup := agent.Lineup{Agent: first, Chain: failover.ChainFor(chosen, r.user.Fallbacks, flagged)}
	var faults []error
	for i := range lineup.Chain.Places {
		place := &lineup.Chain.Places[i]
		if place.Role = ""; i == 0 {
			continue
		}
		next, err := r.place(ctx, role, *place)
		if err != nil {
			faults = append(faults, fmt.Errorf("fallback %s: %w", place, err))
		}
		place.CLI, lineup.Fallbacks = next.Adapter.Name, append(lineup.Fallbacks, next)
	}
	for i, a := range lineup.All() {
		payer := quota.Payer{CLI: a.Adapter.Name, Account: lineup.Chain.Places[i].Account, Key: a.Account.Mark()}
		lineup.Chain.Seats = append(lineup.Chain.Seats, quota.Seat{
			Payer: payer, Model: a.Model, ExtraUsage: a.Consent.ExtraUsage, Metered: a.Gated(), SignIn: a.SignInFile(r.request.Workspace),
		})
	}
	return lineup, errors.Join(faults...)
}

// place finds the adapter, the account and the program that a spec names.
func (r *Run) place(ctx context.Context, role flow.Role, chosen spec.Agent) (_ agent.Agent, err error) {
	listing, seen := r.listings[chosen.CLI]
	if !seen {
		if listing, err = r.finder.Show(ctx, chosen.CLI); err != nil {
			return agent.Agent{}, err
		}
		r.listings[chosen.CLI] = listing
	}
	if listing.Err != nil {
		return agent.Agent{}, listing.Usable()
	}
	around, err := r.surround(role.Name, listing)
	if err != nil {
		return agent.Agent{}, err
	}
	launch, err := account.ResolveIn(listing, chosen.Account, r.user, around)
	if err != nil {
		return agent.Agent{}, fmt.Errorf("role %s: %w", role.Name, err)
	}
	if launch.Program != "" && launch.Program != listing.CLI.Path {
		r.finder.UseProgram(ctx, &listing, launch.Program)
	}
	// Another machine may have the CLI that this one lacks.
	if err := listing.Usable(); err != nil && (!r.abroad || failure.KindOf(err) != failure.Missing) {
		return agent.Agent{}, err
	}
	model := cmp.Or(chosen.Model, launch.DefaultModel)
	launch, abroad, err := r.keepKeys(ctx, listing, chosen.Account, launch, account.Occasion{Model: model, Around: around, Trusted: r.user.Scopes.Consent(role.Name).TrustProject})
	faults := []error{err}
	for _, misfit := range Misfits(role, chosen, listing) {
		faults = append(faults, fmt.Errorf("role %s: %s", role.Name, misfit))
	}
	if len(r.servers[role.Name]) > 0 && !listing.Manifest.Can(plugin.CanMCP) {
		faults = append(faults, fmt.Errorf("role %s: %s cannot take the MCP server %s of the settings; give the role another CLI, or the server to other roles", role.Name, listing.Name, r.servers[role.Name][0].Name))
	}
	return agent.Agent{
		Servers: r.servers[role.Name], Consent: r.user.Scopes.Consent(role.Name),
		Role: role.Name, Model: model, Effort: chosen.Effort, Adapter: listing, Account: launch, Abroad: abroad,
	}, errors.Join(faults...)
}

// readFallbacks takes --fallback, and for the roles that it leaves out, that of the run that is resumed.
func (r *Run) readFallbacks() error {
	r.fallbacks = map[string][]spec.Agent{}
	for _, rule := range r.user.Fallbacks {
		if _, err := account.Find(rule.Place.CLI, rule.Place.Account, r.user); errors.Is(err, account.ErrUnknown) {
			r.notes = append(r.notes, fmt.Sprintf("the fallback for %s in the settings never applies: %s", rule.Place, err))
		}
	}
	if r.earlier != nil {
		kept, err := failover.ParseFlags(r.earlier.Fallbacks)
		if err != nil {
			return err
		}
		maps.Copy(r.fallbacks, kept)
		maps.DeleteFunc(r.fallbacks, func(name string, _ []spec.Agent) bool {
			_, declared := r.role(name)
			return name != "" && !declared
		})
	}
	typed, err := failover.ParseFlags(r.request.Fallbacks)
	if _, forAll := typed[""]; forAll {
		clear(r.fallbacks)
	}
	maps.Copy(r.fallbacks, typed)
	return err
}

// typedFallbacks returns the places from --fallback, each with its role.
func (r *Run) typedFallbacks() (places []spec.Agent) {
	for _, role := range slices.Sorted(maps.Keys(r.fallbacks)) {
		for _, place := range r.fallbacks[role] {
			place.Role = role
			places = append(places, place)
		}
	}
	return places
}

// places returns every agent that a turn of the run could go to.
func (r *Run) places() (all []*agent.Agent) {
	for i := range r.agents {
		all = append(all, &r.agents[i].Agent)
		for j := range r.agents[i].Fallbacks {
			all = append(all, &r.agents[i].Fallbacks[j])
		}
	}
	return all
}

func spelt(places []spec.Agent) (items []string) {
	for _, place := range places {
		items = append(items, place.String())
	}
	return items
}
