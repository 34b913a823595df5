package price

import (
	"cmp"
	"fmt"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/known"
)

// Rates are US dollars for a million tokens. Cached tokens that have no rate of
// their own cost as much as input.
type Rates struct {
	Input, Output         float64
	CacheRead, CacheWrite *float64
	CacheWriteHour        *float64 // nil is twice the input, or CacheWrite if that is more

	Search *float64 // US dollars for one search
	Fast   *float64 // the factor by which the fast tier multiplies the cost of tokens
	Bands  []Band   // in rising order of size
}

// A Band has the rates for a request whose prompt is above a size. They apply to all of its tokens.
type Band struct {
	Above int64
	Rates
}

// NewRates reads rates by the names that files give them. It fails without a
// rate for input or for output, and on one that is negative or not finite.
func NewRates(named map[string]float64) (rates Rates, ok bool) {
	rate := func(name string) *float64 {
		if value, ok := named[name]; ok {
			return &value
		}
		return nil
	}
	for _, value := range named {
		if !valid(value) {
			return Rates{}, false
		}
	}
	rates = Rates{
		Input: named["input"], Output: named["output"],
		CacheRead: rate("cache_read"), CacheWrite: rate("cache_write"), CacheWriteHour: rate("cache_write_1h"),
		Search: rate("web_search"), Fast: rate("fast"),
	}
	return rates, rate("input") != nil && rate("output") != nil
}

// valid reports whether a price is usable: not negative, not NaN, and small enough to add up.
func valid(usd float64) bool { return usd >= 0 && usd < 1e12 }

// cost returns the cost of one entry, given its size of prompt, tier and region.
func (r Rates) cost(used plugin.Usage) float64 {
	tokens := r.band(used.Prompt).tokens(used) * r.tierFactor(used) * regionFactor(used.Region)
	return tokens + float64(used.Searches)**cmp.Or(r.Search, new(searchFee))
}

func (r Rates) band(prompt int64) Rates {
	found := r
	for _, band := range r.Bands {
		if prompt > band.Above {
			found = band.Rates
		}
	}
	return found
}

func (r Rates) tokens(used plugin.Usage) float64 {
	read := *cmp.Or(r.CacheRead, &r.Input)
	write := *cmp.Or(r.CacheWrite, &r.Input)
	hour := *cmp.Or(r.CacheWriteHour, new(max(write, hourFactor*r.Input)))
	usd := float64(used.Input)*r.Input + float64(used.Output)*r.Output + float64(used.CacheRead)*read
	usd += float64(used.CacheWrite-used.CacheWriteHour)*write + float64(used.CacheWriteHour)*hour
	return usd / 1e6
}

// These are assumed, since the feed does not list them.
const (
	searchFee    = 0.01 // US dollars for one search
	hourFactor   = 2    // times the input's rate, for a cache write that is kept for an hour
	usualFast    = 2    // times the usual cost, for the fast tier
	pinnedFactor = 1.1  // times the usual cost, for a model that has to run in one region
)

// costlyFast has the models whose fast tier costs more than usual.
var costlyFast = sync.OnceValue(func() index {
	models := index{}
	for model, factor := range known.FastFactors() {
		models.add(model, Rates{Fast: &factor})
	}
	return models
})

// fixedTiers are the tiers whose factor is the same for every model.
var fixedTiers = map[string]float64{"": 1, "standard": 1, "default": 1, "auto": 1, "scale": 1, "on_demand": 1, "flex": 0.5}

// tierFactor returns the factor of the entry's tier. An unknown tier is priced as the fast one.
func (r Rates) tierFactor(used plugin.Usage) float64 {
	if factor, ok := fixedTiers[used.Tier]; ok {
		return factor
	}
	if r.Fast != nil {
		return *r.Fast
	}
	if costly, ok := costlyFast().find(used.Model); ok {
		return *costly.Fast
	}
	return usualFast
}

func regionFactor(region string) float64 {
	if region == "" || region == "global" || region == "not_available" {
		return 1
	}
	return pinnedFactor
}

// A Doubt is something in a model's usage that has no price.
type Doubt struct {
	What    string // such as `the tier "turbo"`
	Instead string // how the cost is worked out without it
}

// Doubts returns what [Table.Cost] has to guess at in an entry, or leave out.
func Doubts(used plugin.Usage) (doubts []Doubt) {
	if used.Unknown != "" {
		doubts = append(doubts, Doubt{fmt.Sprintf("the field %.80q", used.Unknown), "the cost may be too low"})
	}
	if _, fixed := fixedTiers[used.Tier]; !fixed && used.Tier != "fast" && used.Tier != "priority" {
		doubts = append(doubts, Doubt{fmt.Sprintf("the tier %.80q", used.Tier), "it is priced as the fast tier"})
	}
	if regionFactor(used.Region) != 1 && used.Region != "us" {
		doubts = append(doubts, Doubt{fmt.Sprintf("the region %.80q", used.Region), `it is priced as "us"`})
	}
	return doubts
}
