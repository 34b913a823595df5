package phone

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"hmz.local/core/internal/record/event"
)

func TestProseKeepsOnlySentences(t *testing.T) {
	for text, want := range map[string]string{
		"Ship it (about $3.50), or wait?":                        "Ship it (about $3.50), or wait?",
		"Delete `old.go`?\n- first\n- second":                    "Delete `old.go`?\n- first\n- second",
		"Soll ich fortfahren? 继续吗？":                              "Soll ich fortfahren? 继续吗？",
		"Run `make clean all` now?":                              "Run […] now?",
		"Apply?\n```go\nplain words\n\nmore\n```\nSay so.":       "Apply?\n[…]\nSay so.",
		"Apply?\n````\n```\nplain\n```\n````\nSay so.":           "Apply?\n[…]\nSay so.",
		"Apply this: ```\nplain words\n```\nSay so.":             "Apply this: […]\nSay so.",
		"Merge?\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n end\n\nSay so.": "Merge?\n[…]\n\nSay so.",
		"Is this right?\nx := f(y)\nend":                         "Is this right?\n[…]",
		"Allow rm -rf build":                                     "[…]",
		"The password is hunter2":                                "[…]",
		"Use Zk3mQ9vXr2LpT7wYb5NcH8dF, or not?":                  "Use […] or not?",
		"See https://example.com/hook/abc first":                 "See […] first",
		"Is ************ yours?":                                 "Is […] yours?",
		"\x1b[31mGo\x1b[0m on\u202e?":                            "Go on?",
	} {
		got, whole := prose(text, maxText)
		if got != want || whole == strings.Contains(want, gap) {
			t.Errorf("prose(%q) = %q, %v; want %q", text, got, whole, want)
		}
	}
}

func TestAnyQuestionFitsNtfyAndHoldsNoCode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"word ", "é", "\"", "😀", "\u2028", "\n", "\n\n", "`", "\xff", "\x00", "{", " = ", "\ncall(marked)\n", strings.Repeat("long ", 300)}
	text := func() string {
		var b strings.Builder
		for range random.IntN(12) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	p := New(&Server{URL: "https://ntfy.example.com"}, Run{Flow: text(), Project: text(), Epic: "epic"}, nil)
	defer p.cancel()
	for range 100 {
		asks := event.Event{Text: text()}
		for range random.IntN(30) {
			asks.Options = append(asks.Options, text())
		}
		m := (&question{phone: p, asks: asks, code: newCode()}).message()
		encoded, _ := json.Marshal(m)
		if len(m.Text) > 4096 || len(encoded) > 8192 || len(m.Buttons) > maxButtons || !utf8.ValidString(m.Text) || strings.Contains(string(encoded), "marked") {
			t.Fatalf("%+v gave %s", asks, encoded)
		}
		for _, b := range m.Buttons {
			if b.Label == "" {
				t.Fatalf("%q gave a button with no label", asks.Options)
			}
		}
	}
}

func TestCutCode(t *testing.T) {
	for text, want := range map[string]string{" Abc234: go\non ": "go\non", "abc234 2": "2", "abc234": "", "abc2345 2": "no", "say abc234": "no", "": "no"} {
		got, found := cutCode(text, "abc234")
		if !found {
			got = "no"
		}
		if got != want {
			t.Errorf("cutCode(%q) = %q, want %q", text, got, want)
		}
	}
}
