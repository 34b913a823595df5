package session

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"hmz.local/core/internal/config/price"
	"hmz.local/sdk/plugin"
)

// flatPrices ask a dollar for a token of the models "own" and "listed", and know no other.
type flatPrices struct{}

func (flatPrices) Cost(used ...plugin.Usage) (usd float64, known bool) {
	var said float64
	for _, u := range used {
		usd += float64(u.Tokens())
		if u.Cost != nil {
			said += *u.Cost
		}
	}
	switch used[0].Model {
	case "own":
		return usd, true
	case "listed":
		return max(usd, said), true
	}
	return said, said > 0
}

func (flatPrices) IsOwn(model string) bool   { return model == "own" }
func (flatPrices) Doubt(string, price.Doubt) {}

func TestTheGatewaysCountIsLiftedToTheCLIsCost(t *testing.T) {
	p := pricer{prices: flatPrices{}}
	rapid.Check(t, func(t *rapid.T) {
		var onWire, reported []plugin.Usage
		renames := rapid.Bool().Draw(t, "renames")
		for _, model := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"own", "listed", "a", "b"}), 1, 4, rapid.ID).Draw(t, "models") {
			u := plugin.Usage{Model: model, Input: rapid.Int64Range(1, 9).Draw(t, "input")}
			onWire = append(onWire, u)
			u.Cost = new(rapid.Float64Range(1, 20).Draw(t, "said"))
			if renames && model != "own" {
				u.Model = "router/" + model
			}
			reported = append(reported, u)
		}
		counted, known := p.sum(onWire)
		told, _ := p.sum(reported)
		got := p.lift(counted, told)
		var shared float64
		for i, share := range got.Shares {
			shared += *share.Cost
			switch {
			case share.Model == "own" && *share.Cost != float64(share.Input):
				t.Fatalf("the user's price became $%v for %d tokens", *share.Cost, share.Input)
			case !renames && math.Abs(*share.Cost-*told.Shares[i].Cost) > 1e-9:
				t.Fatalf("%s has $%v, and $%v by the CLI", share.Model, *share.Cost, *told.Shares[i].Cost)
			}
		}
		if *got.Cost != max(known, *told.Cost) || math.Abs(shared-*got.Cost) > 1e-9 {
			t.Fatalf("the cost is %v and its shares have %v; the gateway knew %v and the CLI %v", *got.Cost, shared, known, *told.Cost)
		}
	})
}

func TestTheCLIsCostDoesNotCoverWhatItHasYetToPrice(t *testing.T) {
	p := pricer{prices: flatPrices{}}
	got, _ := p.sum([]plugin.Usage{{Model: "listed", Input: 1, Cost: new(10.0)}, {Model: "listed", Input: 2}, {Model: "other", Unknown: "x"}})
	if got.Cost == nil || *got.Cost != 12 || len(got.Shares) != 1 {
		t.Errorf("got %+v, want one share of $12", got)
	}
}
