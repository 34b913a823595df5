// Package price says what tokens cost, from the user's own prices and a feed
// of list prices. An unknown cost is reported as unknown, never as zero.
//
// A feed is JSON with the currency USD and the unit "1M tokens"; docs/reference/prices.md has an
// example. These rules apply:
//
//   - The version with the latest date is used, and in it the first valid price of each category.
//   - The categories are input_tokens, output_tokens, cache_read_tokens and cache_write_tokens. A
//     model without the first two has no price.
//   - An item's conditions may have a cacheDuration of "1h", and a contextRange such as "> 200K" or
//     "32K < input <= 128K".
//   - An item in CNY is converted by exchangeRate.usdCny.
//   - The cached table stays if the feed is over 64 MiB, cannot be read, or prices no model. A
//     process tries to fetch it at most once an hour.
//
// A model's name is matched by its letters and digits, in any case, against ids and then display
// names. If the whole name is not found, it is tried without these:
//
//   - a router's path, such as anthropic/
//   - up to two qualifiers and a cloud, such as us.anthropic. or bedrock-
//   - an alias, a version or a date, such as -latest, -v1, -20251001 or @2025-10-01
//   - a revision or a context size, such as :0 or [1m]
package price

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/known"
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

// An index holds rates by model name, reduced to its lower-case letters and digits.
type index map[string]Rates

func newIndex(named map[string]Rates) index {
	found := index{}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		found.add(name, named[name])
	}
	return found
}

// add adds a model's rates, unless the name is taken.
func (i index) add(name string, rates Rates) {
	name = squash(name)
	if _, taken := i[name]; !taken && name != "" {
		i[name] = rates
	}
}

// find looks a model up, also without the prefixes and suffixes that routers and clouds
// add to its name. It matches only whole names: gpt-5 is not gpt-5.6.
func (i index) find(model string) (Rates, bool) {
	if len(i) == 0 {
		return Rates{}, false
	}
	p := patterns()
	model = p.revision.ReplaceAllString(strings.ToLower(strings.TrimSpace(model)), "")
	for _, name := range []string{model, model[strings.LastIndex(model, "/")+1:]} {
		once := p.qualifier.ReplaceAllString(name, "")
		twice := p.qualifier.ReplaceAllString(once, "")
		for _, name := range []string{name, once, twice, p.cloud.ReplaceAllString(twice, "")} {
			spellings := []string{name}
			bare := name // without any of the suffixes
			for _, suffix := range p.suffixes {
				spellings = append(spellings, suffix.ReplaceAllString(name, ""))
				bare = suffix.ReplaceAllString(bare, "")
			}
			for _, spelling := range append(spellings, bare) {
				if rates, ok := i[squash(spelling)]; ok {
					return rates, true
				}
			}
		}
	}
	return Rates{}, false
}

type affixes struct {
	revision, qualifier, cloud *regexp.Regexp
	suffixes                   []*regexp.Regexp // outermost first
}

var patterns = sync.OnceValue(func() affixes {
	return affixes{
		revision:  regexp.MustCompile(`(:\d+)?(\[1m\])?$`),
		qualifier: regexp.MustCompile(`^[a-z]+\.`),
		cloud:     regexp.MustCompile(`^(bedrock|vertex|azure|aws|gcp)-`),
		suffixes: []*regexp.Regexp{
			regexp.MustCompile(`[-@](latest|stable)$`),
			regexp.MustCompile(`[-@]v\d+$`),
			regexp.MustCompile(`[-@_](\d{8}|\d{4}-\d\d-\d\d)$`),
		},
	}
})

func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(name))
}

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
