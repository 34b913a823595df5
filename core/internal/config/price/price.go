// Package price says what tokens cost, from the user's own prices and a feed
// of list prices. A cost that it does not know is never zero.
package price

import (
	"context"
	"sync"
	"sync/atomic"

	"hmz.local/sdk/plugin"
)

// A Table is safe for concurrent use. A nil one knows no price.
type Table struct {
	own    index
	listed atomic.Pointer[func() index] // read when first needed
	fault  error
}

// Load returns the cached prices under the user's own. If the cache is stale,
// it is refreshed from HUMANIZE_PRICES: first if wait is set, else in the
// background until ctx ends.
func Load(ctx context.Context, own map[string]Rates, wait bool) *Table {
	t := &Table{own: newIndex(own)}
	t.reread()
	refresh := func() error {
		defer t.reread()
		return refreshCache(ctx, source())
	}
	if wait {
		t.fault = refresh()
	} else if source() != "" {
		go func() { _ = refresh() }() // the old table serves
	}
	return t
}

func (t *Table) reread() {
	t.listed.Store(new(sync.OnceValue(func() index { return readCache().index() })))
}

// Fault says why the refresh that [Load] waited for failed, or is nil.
func (t *Table) Fault() error { return t.fault }

// Knows reports whether the table has a price for a model.
func (t *Table) Knows(model string) bool {
	_, ok := t.rates(model)
	return ok
}

// IsOwn reports whether the user has set a model's price.
func (t *Table) IsOwn(model string) bool {
	if t == nil {
		return false
	}
	_, ok := t.own.find(model)
	return ok
}

// Cost returns what some entries of one model cost. The user's own price is
// final. A listed one yields to the CLI's own figure, where that is higher.
func (t *Table) Cost(used ...plugin.Usage) (usd float64, known bool) {
	model := used[0].Model
	rates, listed := t.rates(model)
	var said float64
	var tokens int64
	allSaid := true
	for _, u := range used {
		usd += rates.cost(u)
		tokens += u.Tokens()
		if u.Cost != nil && valid(*u.Cost) {
			said += *u.Cost
		} else {
			allSaid = false
		}
	}
	switch {
	case t.IsOwn(model):
		return usd, true
	case listed, tokens == 0 && usd > 0: // a search has its fee whatever the model
		if allSaid {
			usd = max(usd, said)
		}
		return usd, true
	case allSaid && (said > 0 || tokens == 0): // a CLI says 0 of a model that it has no price for
		return said, true
	}
	return 0, false
}

func (t *Table) rates(model string) (Rates, bool) {
	if t == nil {
		return Rates{}, false
	}
	if rates, ok := t.own.find(model); ok {
		return rates, true
	}
	return (*t.listed.Load())().find(model)
}
