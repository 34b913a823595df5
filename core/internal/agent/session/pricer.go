package session

import (
	"cmp"
	"slices"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/price"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// Prices says what a model's tokens cost, in US dollars.
type Prices interface {
	// Cost prices entries of one model, as [price.Table.Cost] does.
	Cost(used ...plugin.Usage) (usd float64, known bool)
	// IsOwn reports whether the user has set the model's price.
	IsOwn(model string) bool
	// Doubt tells the user, once in a run, of something that has no price.
	Doubt(model string, doubt price.Doubt)
}

// A pricer prices the usage of one agent.
type pricer struct {
	prices Prices
	agent  launch.Agent
}

// tellUnpriced has the user told of whatever in the entries has no price.
func (p pricer) tellUnpriced(entries ...plugin.Usage) {
	for _, u := range entries {
		for _, doubt := range price.Doubts(u) {
			p.prices.Doubt(p.model(u), doubt)
		}
	}
}

// checkPriced returns the failure of a cost budget, if one of the models has no cost.
func (p pricer) checkPriced(entries []plugin.Usage) error {
	usage, _ := p.sum(entries)
	for _, share := range usage.Shares {
		if share.Cost == nil {
			return failure.New(failure.Unsupported, "role %s used %s, whose cost is not known, so the cost budget cannot be kept; %s", p.agent.Role, share.Model, HowToPrice)
		}
	}
	return nil
}

func (p pricer) model(u plugin.Usage) string {
	return cmp.Or(u.Model, p.agent.Model, p.agent.Adapter.Name)
}

// sum adds the entries up. known is the cost of those models whose cost is known.
func (p pricer) sum(entries []plugin.Usage) (total event.Usage, known float64) {
	for _, group := range p.groups(entries) {
		var used plugin.Usage
		for _, u := range group {
			used = used.Combine(u, func(a, b int64) int64 { return a + b })
		}
		cost := p.cost(group)
		if cost != nil {
			known += *cost
		}
		if used.IsEmpty() && cost == nil {
			continue
		}
		model := group[0].Model
		total.Add(event.Usage{
			Input: used.Input, Output: used.Output, CacheRead: used.CacheRead, CacheWrite: used.CacheWrite, Reasoning: used.Reasoning,
			Tokens: map[string]int64{model: used.Tokens()}, Cost: cost,
			Shares: []event.Share{{
				CLI: p.agent.Adapter.Name, Account: p.agent.Provider(), Model: model,
				Input: used.Input, Output: used.Output, CacheRead: used.CacheRead, CacheWrite: used.CacheWrite, Cost: cost,
			}},
		})
	}
	return total, known
}

// groups sorts entries by model. Entries that the CLI has not yet put a cost on
// form a group of their own, since the CLI's figure does not cover them.
func (p pricer) groups(entries []plugin.Usage) (groups [][]plugin.Usage) {
	for _, u := range entries {
		if u.Unknown != "" {
			continue
		}
		u.Model = p.model(u)
		i := slices.IndexFunc(groups, func(g []plugin.Usage) bool { return g[0].Model == u.Model && (g[0].Cost == nil) == (u.Cost == nil) })
		if i < 0 {
			groups = append(groups, []plugin.Usage{u})
		} else {
			groups[i] = append(groups[i], u)
		}
	}
	return groups
}

// cost returns nil for a model with no price, unless its adapter says that it is free.
func (p pricer) cost(group []plugin.Usage) *float64 {
	if usd, known := p.prices.Cost(group...); known {
		return &usd
	}
	if slices.ContainsFunc(group, func(u plugin.Usage) bool { return u.Cost == nil || *u.Cost != 0 }) {
		return nil
	}
	return new(0.0)
}

// lift raises the gateway's count to the cost in the CLI's report, which may know a
// price or a surcharge that hmz does not. A model that the user has priced stays as it is.
func (p pricer) lift(counted, told event.Usage) event.Usage {
	if told.Cost == nil || counted.Cost != nil && *counted.Cost >= *told.Cost {
		return counted
	}
	if len(counted.Shares) == 0 {
		counted.Cost = told.Cost
		return counted
	}
	weights, all := p.shortfalls(counted.Shares, told.Shares)
	if all == 0 {
		return counted
	}
	var known float64
	for _, share := range counted.Shares {
		known += costOf(share)
	}
	missing := max(0, *told.Cost-known)
	counted.Shares = slices.Clone(counted.Shares)
	for i, share := range counted.Shares {
		counted.Shares[i].Cost = new(costOf(share) + missing*(weights[i]/all))
	}
	counted.Cost = new(max(known, *told.Cost))
	return counted
}

// shortfalls weighs how far each share falls short of the CLI's figure for its model.
// Where the CLI has other names for the models than their server, tokens decide.
func (p pricer) shortfalls(counted, told []event.Share) (weights []float64, all float64) {
	said := map[string]float64{}
	for _, share := range told {
		said[share.Model] = costOf(share)
	}
	byName := !slices.ContainsFunc(counted, func(s event.Share) bool { return s.Cost == nil && said[s.Model] == 0 }) &&
		slices.ContainsFunc(counted, func(s event.Share) bool { return said[s.Model] > costOf(s) })
	somePriceless := slices.ContainsFunc(counted, func(s event.Share) bool { return s.Cost == nil })
	weights = make([]float64, len(counted))
	for i, share := range counted {
		switch {
		case p.prices.IsOwn(share.Model):
		case byName:
			weights[i] = max(0, said[share.Model]-costOf(share))
		case share.Cost == nil || !somePriceless:
			weights[i] = float64(max(1, share.Tokens()))
		}
		all += weights[i]
	}
	return weights, all
}

func costOf(share event.Share) float64 { return *cmp.Or(share.Cost, new(0.0)) }
