package known

import (
	"slices"
	"testing"
)

func TestAliasesAreHushedBothWays(t *testing.T) {
	for _, pair := range aliases {
		for _, name := range pair {
			if got := WithAliases([]string{name}); len(got) != 2 || !slices.Contains(got, pair[0]) || !slices.Contains(got, pair[1]) {
				t.Errorf("%s hushes %q", name, got)
			}
		}
	}
}
