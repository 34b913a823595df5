package remoteshell

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A shell sets these anew, so no test through one can tell whether they crossed.
func TestAShellsOwnVariablesDoNotCross(t *testing.T) {
	var server Server
	server.Files = "/files"
	got := server.commandVariables([]string{"PATH=x", "PWD=x", "SHELL=x", "SHLVL=x", "TMPDIR=x", "_=x", "PLAIN=x"})
	if !slices.Equal(got, []string{"PLAIN=x"}) {
		t.Errorf("%q crossed", got)
	}
}

func TestACommandIsFoundBehindAnyOption(t *testing.T) {
	for args, want := range map[string]string{
		"-c script a":                 "{true [] [script a]}",
		"-lc script":                  "{true [] [script]}",
		"-c -l script":                "{true [] [script]}",
		"-euo pipefail -c script":     "{true [-e -u -o pipefail] [script]}",
		"+O extglob -xc -- script -e": "{true [+O extglob -x] [script -e]}",
		"--norc --rcfile f -c script": "{true [] [script]}",
		"--norc file -c":              "{false [] [file -c]}",
		"-o":                          "{false [] []}",
		"--rcfile":                    "{false [] []}",
	} {
		if got := fmt.Sprint(readShellArgs(strings.Fields(args))); got != want {
			t.Errorf("bash %s: got %s, want %s", args, got, want)
		}
	}
}
