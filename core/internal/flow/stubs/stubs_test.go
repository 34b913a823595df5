package stubs

import (
	"strings"
	"testing"
)

func TestAbout(t *testing.T) {
	for name, want := range map[string]string{
		"attempt":            "def attempt(fn",
		"re":                 "def fullmatch(",
		"re.split":           "class _Re:\n    def split(",
		"ctx":                "class Context:",
		"ctx.human":          "def confirm(",
		"ctx.workspace":      "def glob(",
		"ctx.workspace.exec": "never inside a script",
		"session.turn()":     "class Session:\n    def turn(",
		"run":                "assert.eq(got, want)",
		"atempt":             `did you mean "attempt"`,
		"zzzzzzzz":           "prints all of it",
	} {
		got, err := About(name)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
