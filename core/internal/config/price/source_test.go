package price

import (
	"os"
	"path/filepath"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestSource(t *testing.T) {
	for value, want := range map[string]string{"": "", " ": "", "OFF": "", "0": "", "No": "", " none\r": "", " Feed.json ": "Feed.json", "false": "false"} {
		if t.Setenv("HUMANIZE_PRICES", value); source() != want {
			t.Errorf("HUMANIZE_PRICES=%q gives %q, want %q", value, source(), want)
		}
	}
	if os.Unsetenv("HUMANIZE_PRICES"); source() != defaultSource {
		t.Errorf("unset, it gives %q", source())
	}
}

func TestATableOfThePythonProgramServes(t *testing.T) {
	useFeed(t, "")
	t.Setenv("HUMANIZE_PRICES", "off")
	path, _ := cachePath()
	if filepath.Base(path) != "prices.json" {
		t.Fatalf("the table is sought at %s", path)
	}
	write(t, path, `{"source": "feed", "etag": "", "fetched": 1790000000.5, "date": "2026-09-21",
		"models": {"m": {"provider": "p", "name": "M", "per_million": {"input": 2.0, "output": 10.0, "cache_write_1h": 4.0}}}}`)
	if cost, known := Load(t.Context(), nil, true).Cost(plugin.Usage{Model: "m", Input: 1e6, Output: 1e6}); !known || cost != 12 {
		t.Errorf("got %v (known: %t)", cost, known)
	}
}
