package plan

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// Catalogs asks for the models of each account once in a run. Its zero value is ready, and it is safe for concurrent use.
type Catalogs struct {
	mu    sync.Mutex
	asked map[[2]string][]account.Model // by CLI and account
}

// lists reports whether the agent's account is known to have a model.
func (c *Catalogs) lists(ctx context.Context, a launch.Agent, user *settings.Settings, model string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := [2]string{a.Adapter.Name, a.Account.Name}
	models, asked := c.asked[key]
	if !asked {
		if found, err := account.Find(a.Adapter.Name, a.Account.Name, user); err == nil {
			catalog, _ := found.Catalog(ctx, a.Adapter, a.Account, false) // it then has what was known before
			models = catalog.Models
		}
		if c.asked == nil {
			c.asked = map[[2]string][]account.Model{}
		}
		if ctx.Err() == nil {
			c.asked[key] = models
		}
	}
	return slices.ContainsFunc(models, func(m account.Model) bool { return m.Name == model })
}

// Wish returns a role's agents with as much of a flow's wish as they can take, and says why the chosen agent cannot
// take the rest. A fallback that the user has given another CLI, model or effort keeps that. limits are the budgets of
// the calls and of the turn.
func (p *Plan) Wish(ctx context.Context, catalogs *Catalogs, role string, wish effect.Wish, limits []budget.Limits) (_ launch.Lineup, refusals []string) {
	lineup := p.Agents.Of(role)
	chosen := lineup.Agent
	agents := lineup.All()
	lineup.Chain.Places = slices.Clone(lineup.Chain.Places)
	lineup.Chain.Consumers = slices.Clone(lineup.Chain.Consumers)
	for i := range agents {
		a := &agents[i]
		if a.Adapter.Name != chosen.Adapter.Name {
			continue
		}
		refuse := func(what, wanted, why string) {
			if i == 0 {
				refusals = append(refusals, fmt.Sprintf("the flow would like the %s %.80q for role %s, which keeps its own, since %s", what, wanted, role, why))
			}
		}
		if wish.Model != "" && wish.Model != a.Model && a.Model == chosen.Model {
			if why := p.whyNotModel(ctx, catalogs, *a, wish.Model, limits); why != "" {
				refuse("model", wish.Model, why)
			} else {
				a.Model = wish.Model
				lineup.Chain.Places[i].Model = wish.Model
				lineup.Chain.Consumers[i].Model = wish.Model
			}
		}
		if wish.Effort != "" && wish.Effort != a.Effort && a.Effort == chosen.Effort {
			efforts := a.Adapter.Manifest.Efforts
			if slices.Contains(efforts, wish.Effort) || slices.Contains(efforts, "*") && decl.IsName(wish.Effort) {
				a.Effort = wish.Effort
				lineup.Chain.Places[i].Effort = wish.Effort
			} else {
				refuse("effort", wish.Effort, a.Adapter.Name+" has no such effort")
			}
		}
	}
	lineup.Agent, lineup.Fallbacks = agents[0], agents[1:]
	return lineup, refusals
}

// whyNotModel says why an agent cannot change to a model, or returns "".
func (p *Plan) whyNotModel(ctx context.Context, catalogs *Catalogs, a launch.Agent, model string, limits []budget.Limits) string {
	if path.Dir(model) != path.Dir(a.Model) { // the gateway keeps only the keys of the provider that the run began with
		return "that would change its provider"
	}
	if !catalogs.lists(ctx, a, p.Settings, model) {
		return a.Adapter.Name + " does not list that model for the account"
	}
	a.Model = model
	for _, limit := range append(slices.Clip(limits), p.Budget) {
		if p.Prices.CheckBudget(ctx, launch.Lineup{Agent: a}, limit) != nil {
			return "that model has no price, so the cost budget could not be kept"
		}
	}
	return ""
}
