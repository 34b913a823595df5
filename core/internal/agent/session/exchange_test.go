package session

import (
	"testing"

	"hmz.local/sdk/plugin"
)

func TestMayHaveAsked(t *testing.T) {
	counting := plugin.Manifest{Capabilities: []plugin.Capability{plugin.CanCount}}
	for _, test := range []struct {
		name      string
		manifest  plugin.Manifest
		gated     bool
		requested bool
		event     plugin.EventKind
		usage     plugin.Usage
		want      bool
	}{
		{name: "no word and no token", manifest: counting},
		{name: "only a notice", manifest: counting, event: plugin.Notice},
		{name: "a count of zero", manifest: counting, usage: plugin.Usage{Model: "m", Cost: new(0.0)}},
		{name: "an empty answer", manifest: counting, usage: plugin.Usage{CacheRead: 9}, want: true},
		{name: "a server that counts nothing", manifest: counting, event: plugin.Text, want: true},
		{name: "a CLI that counts nothing", want: true},
		{name: "words that did not pass the gateway", gated: true, event: plugin.Text},
		{name: "an empty, uncounted answer through the gateway", manifest: counting, gated: true, requested: true, want: true},
		{name: "work that went round the gateway", gated: true, event: plugin.Tool, want: true},
		{name: "a CLI that needs no model", manifest: plugin.Manifest{Modelless: true}, gated: true, want: true},
	} {
		seen := activity{requested: test.requested}
		seen.add([]plugin.Event{{Kind: test.event}})
		if got := mayHaveAsked(test.manifest, test.gated, seen, []plugin.Usage{test.usage}); got != test.want {
			t.Errorf("%s: got %t, want %t", test.name, got, test.want)
		}
	}
}
