package price

import (
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
)

const goodFeed = `{"currency": "USD", "unit": "per 1M tokens", "exchangeRate": {"usdCny": 8}, "versions": [
{"date": "2030-02-01", "models": [
  {"id": "claude-sonnet-5", "name": "Sonnet Five", "pricingItems": [
    {"category": "input_tokens", "price": -1}, {"category": "input_tokens", "price": 3}, {"category": "input_tokens", "price": 6},
    {"category": "output_tokens", "price": 15}, {"category": "cache_read_tokens", "price": 0.5},
    {"category": "cache_write_tokens", "price": 9, "conditions": {"cacheDuration": "1h"}}, {"category": "cache_write_tokens", "price": 4}]},
  {"id": "gpt-5.6-sol", "name": "claude sonnet 5", "pricingItems": [
    {"category": "input_tokens", "price": 8, "currency": "CNY"}, {"category": "output_tokens", "price": 2}]},
  {"id": "half", "pricingItems": [{"category": "input_tokens", "price": 1}, {"category": "output_tokens", "price": null}]}]},
{"date": "2030-01-01", "models": [{"id": "old", "pricingItems": [{"category": "input_tokens", "price": 1}, {"category": "output_tokens", "price": 1}]}]}]}`

// useFeed gives the test an empty cache and a feed in a file.
func useFeed(t *testing.T, text string) (path string) {
	t.Setenv("TMPDIR", t.TempDir())
	path = filepath.Join(t.TempDir(), "feed.json")
	t.Setenv("HUMANIZE_PRICES", path)
	write(t, path, text)
	return path
}

func write(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// dayPasses ages the cache, what lies beside it, and the last attempt.
func dayPasses(t *testing.T) {
	path, _ := cachePath()
	last.at = time.Now().Add(-staleAfter - time.Minute)
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	for _, file := range files {
		if err := os.Chtimes(file, last.at, last.at); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCosts(t *testing.T) {
	useFeed(t, "\uFEFF"+goodFeed)
	table := Load(t.Context(), map[string]Rates{"Mine": {}, "gpt-5.6-sol-20300101": {Input: 10}}, true)
	const unknown = -1
	for model, want := range map[string]float64{
		"claude-sonnet-5": 22.5, "Sonnet Five": 22.5, "us.anthropic.claude-sonnet-5-v1:0": 22.5, "claude-sonnet-5[1m]": 22.5,
		"anthropic/claude-sonnet-5@20300101": 22.5, "bedrock-claude-sonnet-5-2030-01-01-v2-latest": 22.5,
		"gpt-5.6-sol": 5, "gpt-5.6-sol-20300101": 30, "local/mine": 0,
		"gpt-5": unknown, "gpt-5.6-sol-mini": unknown, "half": unknown, "old": unknown, "": unknown,
	} {
		got, known := table.Cost(plugin.Usage{Model: model, Input: 1e6, Output: 1e6, Reasoning: 5e5, CacheRead: 1e6, CacheWrite: 1e6})
		if known != (want != unknown) || known != table.Knows(model) || known && got != want {
			t.Errorf("%q costs %v (known: %t), want %v", model, got, known, want)
		}
	}
	for said, want := range map[float64]bool{0.25: true, 0: false, -1: false, math.Inf(1): false} {
		if got, known := table.Cost(plugin.Usage{Model: "other", Output: 1, Cost: &said}); known != want || known && got != said {
			t.Errorf("a CLI's own %v gave %v (known: %t)", said, got, known)
		}
	}
}

func TestABadFeedKeepsTheOldTable(t *testing.T) {
	path := useFeed(t, goodFeed)
	Load(t.Context(), nil, true)
	for _, bad := range []string{
		"", "<html>", goodFeed[:200], strings.Replace(goodFeed, "USD", "EUR", 1), strings.Replace(goodFeed, "1M", "1K", 1),
		`{"currency": "USD", "unit": "1M"}`, strings.ReplaceAll(goodFeed, "output_tokens", "images"), strings.Replace(goodFeed, "15", "1e999", 1),
	} {
		write(t, path, bad)
		dayPasses(t)
		if table := Load(t.Context(), nil, true); table.Fault() == nil || !table.Knows("claude-sonnet-5") {
			t.Errorf("%.60q: the fault is %v, or the table is lost", bad, table.Fault())
		}
	}
}

func TestTheFeedIsAskedOnlyWhenItIsDue(t *testing.T) {
	useFeed(t, "")
	asked := make(chan string, 9)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Path + r.Header.Get("If-None-Match")
		if r.URL.Path == "/missing" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(goodFeed))
	}))
	defer server.Close()
	step := func(source, want string) {
		t.Helper()
		t.Setenv("HUMANIZE_PRICES", source)
		table, got := Load(t.Context(), nil, true), ""
		if len(asked) > 0 {
			got = <-asked
		}
		if got != want || !table.Knows("claude-sonnet-5") {
			t.Errorf("asked for %q, want %q; the fault is %v", got, want, table.Fault())
		}
	}
	step(server.URL+"/a", "/a")
	path, _ := cachePath()
	write(t, path+".left", "")
	dayPasses(t)
	step("OFF", "")
	step(server.URL+"/a", `/a"1"`)
	if _, err := os.Stat(path + ".left"); err == nil {
		t.Error("an abandoned file was kept")
	}
	last.at = time.Time{}
	step(server.URL+"/a", "")
	step(server.URL+"/b", "/b")
	step(server.URL+"/missing", "/missing")
	step(server.URL+"/missing", "")
}

func FuzzFeed(f *testing.F) {
	f.Add([]byte(goodFeed))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, _ := parseFeed(text)
		for id, model := range c.Models {
			if _, ok := NewRates(model.PerMillion); !ok {
				t.Errorf("%s was kept with the rates %v", id, model.PerMillion)
			}
		}
	})
}
