package plugin_test

import (
	"reflect"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestAddUsage(t *testing.T) {
	priced := plugin.Usage{Model: "a", Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4, Reasoning: 1, Cost: new(0.5)}
	var sums []plugin.Usage
	for _, request := range []plugin.Usage{priced, {Model: "b", Cost: new(1.0)}, priced, {Model: "b", Output: 7}} {
		sums = plugin.AddUsage(sums, request)
	}
	want := []plugin.Usage{
		{Model: "a", Input: 2, Output: 4, CacheRead: 6, CacheWrite: 8, Reasoning: 2, Cost: new(1.0)},
		{Model: "b", Output: 7},
	}
	if !reflect.DeepEqual(sums, want) {
		t.Errorf("got %+v, want %+v", sums, want)
	}
}

func TestAddUsageKeepsOtherTermsApart(t *testing.T) {
	var sums []plugin.Usage
	for _, request := range []plugin.Usage{{Prompt: 199_001}, {Prompt: 200_000}, {Prompt: 200_001}, {Tier: "fast"}, {Region: "us"}, {Tier: "fast"}} {
		request.Searches = 1
		sums = plugin.AddUsage(sums, request)
	}
	want := []plugin.Usage{{Prompt: 200_000, Searches: 2}, {Prompt: 200_001, Searches: 1}, {Tier: "fast", Searches: 2}, {Region: "us", Searches: 1}}
	if !reflect.DeepEqual(sums, want) {
		t.Errorf("got %+v, want %+v", sums, want)
	}
}
