package price

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	Price              any // any, so that a price which is not a number does not spoil the whole feed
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

// perMillion returns the rates for short prompts, and those that apply above each size
// of prompt. Of several items for one category and size, it takes the first usable one.
func (f feed) perMillion(items []feedItem) (rates map[string]float64, above map[int64]map[string]float64) {
	above = map[int64]map[string]float64{}
	for _, item := range items {
		name, _ := strings.CutSuffix(item.Category, "_tokens")
		usd, ok := item.Price.(float64)
		switch strings.ToUpper(item.Currency) {
		case "", "USD":
		case "CNY":
			usd /= f.ExchangeRate.USDCNY // without a rate this is infinite, which valid refuses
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
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(above))) { // the rate for the shortest prompts is copied last, and wins
		maps.Copy(rates, above[size])
	}
	delete(above, 0)
	return rates, above
}

// rangeStart matches "> 200k", "input >= 1M", "32k < input <= 128k" and "32k-128k".
var rangeStart = sync.OnceValue(func() *regexp.Regexp {
	const size = `(\d+(?:\.\d+)?)\s*([km]?)`
	return regexp.MustCompile(`^[^\d<≤]*[>≥]=?\s*` + size + `|^\s*` + size + `(?:\s*tokens)?\s*(?:[<≤–-]|to\b)`)
})

// lowerBound returns the size of prompt at which one of the feed's context ranges
// starts. It returns 0 if the range starts at zero, or is not about the prompt.
func lowerBound(contextRange string) int64 {
	text := strings.ReplaceAll(strings.ToLower(contextRange), ",", "")
	text, _, _ = strings.Cut(text, "output")
	match := rangeStart().FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	size, _ := strconv.ParseFloat(match[1]+match[3], 64) // only one of the two has matched
	switch match[2] + match[4] {
	case "k":
		size *= 1e3
	case "m":
		size *= 1e6
	}
	return int64(min(size, 1e12))
}
