package plugin

import "testing"

func TestCommandInTakesOnlyTheExactKey(t *testing.T) {
	for input, want := range map[string]string{`{"command": "git push", "Command": "ls"}`: "git push", `{"command": 1}`: "", `[]`: ""} {
		if got := CommandIn([]byte(input)); got != want {
			t.Errorf("%s: got %q, want %q", input, got, want)
		}
	}
}
