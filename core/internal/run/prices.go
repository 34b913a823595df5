package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/price"
	"hmz.local/sdk/plugin"
)

// prices is a run's table. Only a cost budget, which may be a call's or a turn's,
// is worth waiting for a fresh one.
type prices struct {
	own       map[string]price.Rates
	table     atomic.Pointer[price.Table]
	refreshed sync.Once
	told      sync.Once    // of the feed's fault
	note      func(string) // set before the first turn

	mu      sync.Mutex
	doubted map[price.Doubt]bool
}

// mostDoubts keeps a server that makes up names from flooding the run with notes.
const mostDoubts = 20

func (p *prices) Cost(used ...plugin.Usage) (usd float64, known bool) {
	return p.table.Load().Cost(used...)
}

func (p *prices) IsOwn(model string) bool { return p.table.Load().IsOwn(model) }

func (p *prices) Doubt(model string, doubt price.Doubt) {
	p.mu.Lock()
	isNew := !p.doubted[doubt] && len(p.doubted) < mostDoubts
	if isNew {
		p.doubted[doubt] = true
	}
	p.mu.Unlock()
	if isNew {
		p.note(fmt.Sprintf("the usage of %.80s has %s, which hmz has no price for, so %s; compare the cost with the vendor's bill", model, doubt.What, doubt.Instead))
	}
}

func (r *Run) checkMetering(ctx context.Context) error {
	r.prices = &prices{own: r.user.Prices, doubted: map[price.Doubt]bool{}}
	if !r.budget.CapsCost() {
		r.prices.table.Store(price.Load(ctx, r.prices.own, false))
	}
	var faults []error
	for _, lineup := range r.agents {
		faults = append(faults, r.prices.meterable(ctx, lineup, r.budget))
	}
	return errors.Join(faults...)
}

// meterable refuses a limit that the spending at one of a role's places would never count against.
func (p *prices) meterable(ctx context.Context, lineup agent.Lineup, limits budget.Limits) error {
	if limits.CapsCost() {
		p.refreshed.Do(func() { p.table.Store(price.Load(ctx, p.own, true)) })
	}
	var faults []error
	for _, a := range lineup.All() {
		if why := p.blind(a, limits); why != "" {
			faults = append(faults, fmt.Errorf("role %s: %s reports no %s", a.Role, a.Adapter.Name, why))
		}
	}
	if len(faults) > 0 && limits.CapsCost() {
		faults = append(faults, p.table.Load().Fault())
	}
	return errors.Join(faults...)
}

// tellFault says once that a cost budget rests on an old table.
func (p *prices) tellFault(note func(string)) {
	if fault := p.table.Load().Fault(); fault != nil {
		p.told.Do(func() { note(fault.Error() + "; going on with the prices that were known") })
	}
}

// blind says what cannot be counted at a place, and what to do, or returns "".
func (p *prices) blind(a agent.Agent, limits budget.Limits) string {
	counts := a.Gated() || a.Relayed() || a.Adapter.Manifest.Can(plugin.CanCount)
	switch {
	case limits.Gauged() && !a.Adapter.Manifest.Can(plugin.CanGauge):
		return "quota, so a quota or reserve budget cannot be kept; limit cost or duration instead"
	case limits.Gauged() && a.Gated():
		return fmt.Sprintf("quota for the key of @%s, so a quota or reserve budget cannot be kept; use a subscription's sign-in, or limit cost instead", a.Provider())
	case limits.OutputTokens != nil && !counts:
		return "tokens, so a token budget cannot be kept; limit duration instead"
	case !limits.CapsCost():
		return ""
	case a.Adapter.Manifest.Can(plugin.CanPrice):
		return "" // its model may be an alias, which only a request resolves
	case !counts:
		return "cost and no tokens, so a cost budget cannot be kept; limit duration instead"
	case a.Model == "":
		return fmt.Sprintf("cost and no model is named, so a cost budget cannot be kept; write %s/MODEL, and if need be %s", a.Adapter.Name, agent.HowToPrice)
	case !p.table.Load().Knows(a.Model):
		return fmt.Sprintf("cost and %s has no price, so a cost budget cannot be kept; %s", a.Model, agent.HowToPrice)
	}
	return ""
}
