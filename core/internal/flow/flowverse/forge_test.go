package flowverse

import (
	"errors"
	"slices"
	"testing"

	"hmz.local/core/internal/env/gitrepo/gittest"
)

// The earlier release has a trusted command of the same name, which must not pass for the forge.
func TestAskingForTheForgeIsWider(t *testing.T) {
	gittest.Isolate(t)
	p := newPublisher(t, "team")
	p.publish("a", "1.0.0", "", entry("flow(lambda ctx: 0, trusted = {'forge': ['forge', 'test']})"))
	if _, err := Install(t.Context(), "a", func([]Change) error { return nil }); err != nil {
		t.Fatal(err)
	}
	p.publish("a", "2.0.0", "", entry("flow(lambda ctx: 0, forge = True)"))
	no := errors.New("no")
	var asked []Ask
	_, _, err := Update(t.Context(), "a", func(wider []Change) error {
		asked = wider[0].Asks
		return no
	})
	if !errors.Is(err, no) || !slices.ContainsFunc(asked, func(a Ask) bool { return a.Name == "forge" && a.Wider }) {
		t.Errorf("got %v, after a question about %+v", err, asked)
	}
}
