package settings

import (
	"strings"
	"testing"
)

func TestPrices(t *testing.T) {
	for body, want := range map[string]string{
		"{input: $3, output: 0, cache_read: 0.3}": "",
		"{input: 3, output: 9, cache_read: 0.3, cache_write_1h: 6, web_search: 0.01, fast: 2, long_context: {above: 200000, input: 6, output: 9}}": "",
		"{input: 3, output: 9, long_context: {input: 6, output: 9}}":                                                                               "the size of prompt",
		"{input: 3, output: 9, long_context: {above: 200, input: 6, output: 9}}":                                                                   "the size of prompt",
		"{input: 3, output: 9, long_context: {fast: 2}}":                                                                                           `unknown key "fast"`,

		"{input: 3}":              "needs both input and output",
		"{input: 3, output: -1}":  "0 or more",
		"{input: 3, output: NaN}": "0 or more",
		"{input: 3, output: few}": "must be a number",
		"{input: 3, outputs: 1}":  `unknown key "outputs"`,
	} {
		doc, err := parseDocument("settings.yaml", []byte("prices:\n  m: "+body), sizeLimit)
		if err != nil {
			t.Fatal(err)
		}
		s, err := newSettings(doc)
		switch {
		case want != "" && (err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "settings.yaml:2")):
			t.Errorf("%s: got %v, want %q and the line", body, err, want)
		case want == "" && (err != nil || s.Prices["m"].Input != 3 || *s.Prices["m"].CacheRead != 0.3):
			t.Errorf("%s: got %+v, %v", body, s, err)
		}
	}
}
