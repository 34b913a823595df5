package link

import (
	"errors"
	"slices"
	"testing"

	"hmz.local/core/internal/machine"
)

func TestSearchesCross(t *testing.T) {
	l, _ := linked(t)
	dir, err := l.Machine(t.Context()).OpenDir(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := dir.WriteFile("a/b/c.go", nil); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string][]string{"**/*.go": {"a/b/c.go"}, "a/**": {"a", "a/b", "a/b/c.go"}, "none/*": nil, "a/b/c.go/*": nil} {
		if got, err := dir.Glob(t.Context(), pattern); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", pattern, got, err, want)
		}
	}
	for name, want := range map[string]bool{"a/b": true, "a/none": false} {
		if got, err := dir.Exists(name); err != nil || got != want {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
	if _, err := dir.Glob(t.Context(), "../*"); !errors.Is(err, machine.ErrOutside) {
		t.Errorf("got %v for a pattern that leads out", err)
	}
}
