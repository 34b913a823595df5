package suggest

import "testing"

func TestHint(t *testing.T) {
	known := []string{"reviewer", "actor", "ralph_loop", "a"}
	const all = "use one of: reviewer, actor, ralph_loop, a"
	for typed, want := range map[string]string{
		"rveiewer": `did you mean "reviewer"?`, "ACTOR": `did you mean "actor"?`,
		"ralph": `did you mean "ralph_loop"?`, "zebra": all, "b": all, "": all,
	} {
		if got := Hint(typed, known); got != want {
			t.Errorf("Hint(%q) = %s, want %s", typed, got, want)
		}
	}
	if got := Hint("x", nil); got != "" {
		t.Errorf("with nothing known, got %q", got)
	}
}
