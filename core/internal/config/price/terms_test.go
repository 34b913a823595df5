package price

import (
	"math"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hmz.local/sdk/plugin"
)

const tieredFeed = `{"currency": "USD", "unit": "1M tokens", "versions": [{"date": "2030-02-01", "models": [
  {"id": "tiered", "pricingItems": [
    {"category": "input_tokens", "price": 8, "conditions": {"contextRange": "> 200K"}},
    {"category": "input_tokens", "price": 2, "conditions": {"contextRange": "<= 32K"}},
    {"category": "input_tokens", "price": 4, "conditions": {"contextRange": "32K < input <= 200K"}},
    {"category": "output_tokens", "price": 10, "conditions": {"contextRange": null}},
    {"category": "output_tokens", "price": 15, "conditions": {"contextRange": "> 200K"}},
    {"category": "cache_write_tokens", "price": 7, "conditions": {"cacheDuration": "1h"}},
    {"category": "cache_write_tokens", "price": 3, "conditions": {"cacheDuration": "5m"}}]},
  {"id": "claude-opus-4.6", "pricingItems": [{"category": "input_tokens", "price": 5}, {"category": "output_tokens", "price": 25}]}]}]}`

func tieredTable(t *testing.T) *Table {
	useFeed(t, tieredFeed)
	return Load(t.Context(), map[string]Rates{"mine": {Input: 1, Fast: new(3.0), Search: new(0.0)}}, true)
}

func TestTermsChangeTheCost(t *testing.T) {
	table := tieredTable(t)
	for _, c := range []struct {
		used plugin.Usage
		want float64
	}{
		{plugin.Usage{Model: "tiered", Input: 1e6, Output: 1e6, Prompt: 32_000}, 12},
		{plugin.Usage{Model: "tiered", Input: 1e6, Output: 1e6, Prompt: 32_001}, 14},
		{plugin.Usage{Model: "tiered", Input: 1e6, Output: 1e6, Prompt: 200_001}, 23},
		{plugin.Usage{Model: "tiered", CacheWrite: 3e6, CacheWriteHour: 1e6}, 13},
		{plugin.Usage{Model: "tiered", Input: 1e6, Searches: 100, Tier: "priority", Region: "us"}, 5.4},
		{plugin.Usage{Model: "tiered", Input: 1e6, Tier: "flex", Region: "global"}, 1},
		{plugin.Usage{Model: "tiered", Input: 1e6, Tier: "turbo"}, 4},
		{plugin.Usage{Model: "tiered", Input: -1e6}, -2},
		{plugin.Usage{Model: "claude-opus-4-6[1m]", Input: 1e6, Tier: "fast"}, 30},
		{plugin.Usage{Model: "claude-opus-4-6", CacheWrite: 1e6, CacheWriteHour: 1e6}, 10},
		{plugin.Usage{Model: "mine", Input: 1e6, Searches: 100, Tier: "fast", Cost: new(99.0)}, 3},
		{plugin.Usage{Model: "unlisted", Searches: 100}, 1},
	} {
		if got, known := table.Cost(c.used); !known || math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%+v costs %v (known: %t), want %v", c.used, got, known, c.want)
		}
	}
}

func TestAListedPriceIsNeverBelowTheCLIsOwn(t *testing.T) {
	table := tieredTable(t)
	rapid.Check(t, func(t *rapid.T) {
		var entries []plugin.Usage
		var said, listed float64
		for range rapid.IntRange(1, 4).Draw(t, "entries") {
			u := plugin.Usage{Model: "tiered", Input: rapid.Int64Range(0, 1e6).Draw(t, "input"), Prompt: rapid.Int64Range(0, 1e6).Draw(t, "prompt")}
			alone, _ := table.Cost(u)
			u.Cost = new(rapid.Float64Range(0, 8).Draw(t, "said"))
			entries, said, listed = append(entries, u), said+*u.Cost, listed+alone
		}
		if got, _ := table.Cost(entries...); got != max(said, listed) {
			t.Fatalf("the cost is %v; the CLI says %v and the list %v", got, said, listed)
		}
	})
}

func TestWhatHasNoPriceIsDoubted(t *testing.T) {
	for used, want := range map[plugin.Usage]int{
		{Tier: "priority", Region: "us"}: 0, {Tier: "default", Region: "not_available"}: 0,
		{Tier: "turbo", Region: "moon"}: 2, {Unknown: "moon_tokens"}: 1,
	} {
		if got := Doubts(used); len(got) != want {
			t.Errorf("%+v has the doubts %v, want %d", used, got, want)
		}
	}
}

func TestACacheOfAnotherFormIsMadeAgain(t *testing.T) {
	tieredTable(t)
	path, _ := cachePath()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	write(t, path, strings.NewReplacer(`"form"`, `"x"`, `"above"`, `"y"`).Replace(string(text)))
	last.source = ""
	if got, _ := Load(t.Context(), nil, true).Cost(plugin.Usage{Model: "tiered", Input: 1e6, Prompt: 1e6}); got != 8 {
		t.Errorf("a long prompt costs %v, want 8", got)
	}
}

var ranges = map[string]int64{
	"": 0, "all": 0, "<= 200K": 0, "0-32k": 0, "input <= 32k, output > 200": 0, "output > 8k": 0,
	"> 200k": 200_000, "prompts >= 1.5M tokens": 1_500_000, ">272,000": 272_000, "32K < input <= 128K": 32_000, "128k-256k": 128_000,
}

func TestLowerBound(t *testing.T) {
	for text, want := range ranges {
		if got := lowerBound(text); got != want {
			t.Errorf("%q starts at %d, want %d", text, got, want)
		}
	}
}

func FuzzLowerBound(f *testing.F) {
	for text := range ranges {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := lowerBound(text); got < 0 {
			t.Errorf("%q starts at %d", text, got)
		}
	})
}
