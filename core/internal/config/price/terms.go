package price

import (
	"fmt"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/known"
)

// What the feed does not say.
const (
	searchFee    = 0.01 // US dollars
	hourFactor   = 2    // of the input's rate, for a cache write that is kept for an hour
	usualFast    = 2
	pinnedFactor = 1.1 // for a model that has to run in one region
)

// dearFast has the models whose fast tier costs more than usual.
var dearFast = sync.OnceValue(func() index {
	models := index{}
	for model, factor := range known.FastFactors() {
		models.add(model, Rates{Fast: &factor})
	}
	return models
})

// steadyTiers are those that cost the same for every model.
var steadyTiers = map[string]float64{"": 1, "standard": 1, "default": 1, "auto": 1, "scale": 1, "on_demand": 1, "flex": 0.5}

// tierFactor takes a tier that it does not know for the fast one.
func (r Rates) tierFactor(used plugin.Usage) float64 {
	if factor, ok := steadyTiers[used.Tier]; ok {
		return factor
	}
	if r.Fast != nil {
		return *r.Fast
	}
	if dear, ok := dearFast().find(used.Model); ok {
		return *dear.Fast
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
	Instead string // what is done about it
}

// Doubts returns what [Table.Cost] has to guess at in an entry, or leave out.
func Doubts(used plugin.Usage) (doubts []Doubt) {
	if used.Unknown != "" {
		doubts = append(doubts, Doubt{fmt.Sprintf("the field %.80q", used.Unknown), "the cost may be too low"})
	}
	if _, steady := steadyTiers[used.Tier]; !steady && used.Tier != "fast" && used.Tier != "priority" {
		doubts = append(doubts, Doubt{fmt.Sprintf("the tier %.80q", used.Tier), "it is priced as the fast tier"})
	}
	if regionFactor(used.Region) != 1 && used.Region != "us" {
		doubts = append(doubts, Doubt{fmt.Sprintf("the region %.80q", used.Region), `it is priced as "us"`})
	}
	return doubts
}
