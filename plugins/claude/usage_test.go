package main

import (
	"reflect"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestAResultKeepsTheTermsOfWhatWasStreamed(t *testing.T) {
	var l ledger
	l.open(apiUsage{[]byte(`{"input_tokens":50,"output_tokens":1}`)}.of("m"))
	if got, want := l.total(), []plugin.Usage{{Model: "m", Input: 50, Output: 1, Prompt: 50}}; !reflect.DeepEqual(got, want) {
		t.Errorf("an open request gives %+v, want %+v", got, want)
	}
	l.close(apiUsage{[]byte(`{"output_tokens":9,"speed":"fast"}`)})
	l.note(apiUsage{[]byte(`{"input_tokens":3,"moon_tokens":1}`)}.of("snapshot"))
	result := line{ByModel: map[string]modelUsage{"m[1m]": {Input: 70, Output: 9, Cost: new(2.0)}, "alias": {Input: 3}}}
	l.settle(result.usage(""))
	want := []plugin.Usage{
		{Model: "alias", Input: 3},
		{Model: "m", Input: 50, Output: 9, Prompt: 50, Tier: "fast", Cost: new(0.0)},
		{Model: "m", Input: 20, Cost: new(2.0)},
		{Model: "snapshot", Unknown: "moon_tokens"},
	}
	if got := l.total(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
