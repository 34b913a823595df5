package tether

import (
	"slices"
	"testing"
)

// A shell sets these anew, so no test through one can tell whether they crossed.
func TestAShellsOwnVariablesDoNotCross(t *testing.T) {
	var tether Tether
	tether.Files = "/files"
	got := tether.crossing([]string{"PATH=x", "PWD=x", "SHELL=x", "SHLVL=x", "TMPDIR=x", "_=x", "PLAIN=x"})
	if !slices.Equal(got, []string{"PLAIN=x"}) {
		t.Errorf("%q crossed", got)
	}
}
