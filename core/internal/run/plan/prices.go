package plan

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/price"
	"hmz.local/sdk/plugin"
)

// Prices holds a run's price table. It waits for a fresh table only once a cost budget
// needs one, which may be a call's or a turn's. It is safe for concurrent use.
type Prices struct {
	own       map[string]price.Rates // from the settings
	table     atomic.Pointer[price.Table]
	refreshed sync.Once
}

func newPrices(ctx context.Context, own map[string]price.Rates, limits budget.Limits) *Prices {
	p := &Prices{own: own}
	if !limits.CapsCost() { // otherwise CheckBudget loads a fresh one
		p.table.Store(price.Load(ctx, own, false))
	}
	return p
}

// Table returns the latest table.
func (p *Prices) Table() *price.Table { return p.table.Load() }

// CheckBudget refuses limits that the spending of a role's agent, or of a fallback, would never count against.
func (p *Prices) CheckBudget(ctx context.Context, lineup launch.Lineup, limits budget.Limits) error {
	if limits.CapsCost() {
		p.refreshed.Do(func() { p.table.Store(price.Load(ctx, p.own, true)) })
	}
	var faults []error
	told := map[[2]string]bool{} // a fallback often has the same CLI and model
	for _, a := range lineup.All() {
		why := p.uncounted(a, limits)
		if fault := [2]string{a.Adapter.Name, why}; why != "" && !told[fault] {
			told[fault] = true
			faults = append(faults, fmt.Errorf("role %s: %s reports no %s", a.Role, a.Adapter.Name, why))
		}
	}
	if len(faults) > 0 && limits.CapsCost() {
		faults = append(faults, p.Table().Fault())
	}
	return errors.Join(faults...)
}

// uncounted says which of limits cannot be counted for an agent, and what to do. It returns "" if all can.
func (p *Prices) uncounted(a launch.Agent, limits budget.Limits) string {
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
		return fmt.Sprintf("cost and no model is named, so a cost budget cannot be kept; write %s/MODEL, and if need be %s", a.Adapter.Name, session.HowToPrice)
	case a.Adapter.Manifest.Modelless && !a.Gated():
		return "" // its "model" is a script, which may give costs; a turn that has none fails the budget
	case !p.Table().Knows(a.Model):
		return fmt.Sprintf("cost and %s has no price, so a cost budget cannot be kept; %s", a.Model, session.HowToPrice)
	}
	return ""
}
