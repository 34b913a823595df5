package tui

import (
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/ui/tui/styled"
)

func TestWelcomeFoldsManyMissingCLIs(t *testing.T) {
	missing := slices.Repeat([]foundCLI{{name: "other", missing: true, fault: "get other"}}, 12)
	for want, clis := range map[string][]foundCLI{"12 not installed": append([]foundCLI{{name: "one"}}, missing...), "get other": missing} {
		w := welcome{searched: true, clis: clis}
		says := func(text string) bool {
			return slices.ContainsFunc(w.rows(chatFlow, 80, 40), func(row styled.Row) bool { return strings.Contains(row.Text, text) })
		}
		if !says(want) || says("12 not installed") == says("get other") {
			t.Errorf("want only %q in %v", want, w.rows(chatFlow, 80, 40))
		}
	}
}
