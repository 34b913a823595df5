package price

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A feed is the document that HUMANIZE_PRICES names.
type feed struct {
	Currency, Unit string
	ExchangeRate   struct{ USDCNY float64 }
	Versions       []feedVersion
}

type feedVersion struct {
	Date   string
	Models []struct {
		ID, Name, Provider string
		PricingItems       []feedItem
	}
}

type feedItem struct {
	Category, Currency string
	Price              any // so that one which is no number spoils only itself
	Conditions         any
}

// parseFeed returns the newest prices of a feed.
func parseFeed(text []byte) (cache, error) {
	var f feed
	if err := json.Unmarshal(text, &f); err != nil {
		return cache{}, fmt.Errorf("it is not a price list: %w", err)
	}
	if !strings.EqualFold(f.Currency, "USD") || !strings.Contains(strings.ToUpper(f.Unit), "1M") {
		return cache{}, fmt.Errorf("its prices are in %.20q by %.40q, not in USD by 1M tokens", f.Currency, f.Unit)
	}
	c := cache{Form: cacheForm, Models: map[string]listing{}}
	if len(f.Versions) > 0 {
		newest := slices.MaxFunc(f.Versions, func(a, b feedVersion) int { return cmp.Compare(a.Date, b.Date) })
		c.Date = newest.Date
		for _, model := range newest.Models {
			_, taken := c.Models[model.ID]
			rates, above := f.perMillion(model.PricingItems)
			if _, ok := NewRates(rates); ok && !taken && model.ID != "" {
				c.Models[model.ID] = listing{model.Provider, model.Name, rates, above}
			}
		}
	}
	if len(c.Models) == 0 {
		return cache{}, errors.New("it prices no model")
	}
	return c, nil
}

// perMillion takes the first usable item of each category, for short prompts and
// for each size above which the rates change.
func (f feed) perMillion(items []feedItem) (rates map[string]float64, above map[int64]map[string]float64) {
	above = map[int64]map[string]float64{}
	for _, item := range items {
		name, _ := strings.CutSuffix(item.Category, "_tokens")
		usd, ok := item.Price.(float64)
		switch strings.ToUpper(item.Currency) {
		case "", "USD":
		case "CNY":
			usd /= f.ExchangeRate.USDCNY // not valid if there is none
		default:
			ok = false
		}
		if !ok || !valid(usd) || !slices.Contains([]string{"input", "output", "cache_read", "cache_write"}, name) {
			continue
		}
		conditions, _ := item.Conditions.(map[string]any)
		if name == "cache_write" && conditions["cacheDuration"] == "1h" {
			name += "_1h"
		}
		contextRange, _ := conditions["contextRange"].(string)
		size := lowerBound(contextRange)
		if above[size] == nil {
			above[size] = map[string]float64{}
		}
		if _, taken := above[size][name]; !taken {
			above[size][name] = usd
		}
	}
	rates = map[string]float64{}
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(above))) { // the shortest range of a category wins
		maps.Copy(rates, above[size])
	}
	delete(above, 0)
	return rates, above
}
