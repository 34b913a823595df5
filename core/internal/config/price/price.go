// Package price says what tokens cost, from the user's own prices and a feed
// of list prices. An unknown cost is reported as unknown, never as zero.
package price

import (
	"context"
	"sync"
	"sync/atomic"

	"hmz.local/sdk/plugin"
)

// A Table holds the prices of models. It is safe for concurrent use, and a nil Table knows none.
type Table struct {
	own    index
	listed atomic.Pointer[func() index] // read when first needed
	fault  error
}

// Load returns a table of the user's own prices and the cached feed's. A stale cache
// is refreshed from HUMANIZE_PRICES: before Load returns if wait is set, and otherwise
// in the background until ctx ends.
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
		go func() { _ = refresh() }() // if it fails, the cached prices are used
	}
	return t
}

func (t *Table) reread() {
	t.listed.Store(new(sync.OnceValue(func() index { return readCache().index() })))
}

// Fault returns the error of the refresh that [Load] waited for, or nil.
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

// Cost returns the cost of one or more entries of the same model. A price that the user
// set is final. With a price from the feed, the CLI's own figure wins if it is higher.
func (t *Table) Cost(used ...plugin.Usage) (usd float64, known bool) {
	model := used[0].Model
	rates, listed := t.rates(model)
	var reported float64
	var tokens int64
	allReported := true
	for _, u := range used {
		usd += rates.cost(u)
		tokens += u.Tokens()
		if u.Cost != nil && valid(*u.Cost) {
			reported += *u.Cost
		} else {
			allReported = false
		}
	}
	switch {
	case t.IsOwn(model):
		return usd, true
	case listed, tokens == 0 && usd > 0: // a search has its fee whatever the model
		if allReported {
			usd = max(usd, reported)
		}
		return usd, true
	case allReported && (reported > 0 || tokens == 0): // a CLI reports 0 for a model that it has no price for
		return reported, true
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
