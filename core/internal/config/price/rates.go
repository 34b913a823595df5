package price

import (
	"cmp"

	"hmz.local/sdk/plugin"
)

// Rates are US dollars for a million tokens. Cached tokens that have no rate of
// their own cost as much as input.
type Rates struct {
	Input, Output         float64
	CacheRead, CacheWrite *float64
	CacheWriteHour        *float64 // nil is twice the input, or CacheWrite if that is more

	Search *float64 // US dollars for one
	Fast   *float64 // how many times as much the tokens of the fast tier cost
	Bands  []Band   // shortest first
}

// A Band has the rates of all the tokens of a request whose prompt is above a size.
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

// valid is also false of NaN, and of what would make a sum infinite.
func valid(usd float64) bool { return usd >= 0 && usd < 1e12 }

// cost prices an entry on its terms.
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
