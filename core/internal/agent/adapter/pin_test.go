package adapter

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/settings"
)

func TestAPinnedAdapterIsCheckedAtEveryStart(t *testing.T) {
	dir, install := onPath(t)
	install("hmz-plugin-tool", describing("tool", ""))
	found, _ := Finder{}.Show(t.Context(), "tool")
	pin, err := found.Pin(settings.Pin{})
	if err != nil {
		t.Fatal(err)
	}
	pinned, _ := Finder{Lock: settings.Lock{Pins: map[string]settings.Pin{"tool": pin}}}.Show(t.Context(), "tool")
	if err := pinned.Usable(); err != nil {
		t.Fatal(err)
	}
	install("hmz-plugin-tool", "touch "+dir+"/ran")
	if _, err := new(Pool).Get(t.Context(), pinned); !strings.Contains(fmt.Sprint(err), "has changed since the run began") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(dir + "/ran"); err == nil {
		t.Error("the changed adapter was executed")
	}
}

func TestAnAddedCLIGoesToTheGenericAdapter(t *testing.T) {
	dir, install := onPath(t)
	finder := Finder{Added: map[string]settings.AddedCLI{"mine": {Command: []string{"agent", "--serve"}}, "gone": {Command: []string{"/no/agent"}}}}
	install("agent", "")
	if got, _ := finder.Show(t.Context(), "mine"); !strings.Contains(fmt.Sprint(got.Usable()), "no adapter serves") {
		t.Errorf("got %v", got.Usable())
	}
	install("hmz-plugin-any", describing("any", `,"generic":true`))
	install("hmz-plugin-broken", "echo >> "+dir+"/asked; exit 1")
	for range 2 {
		got, _ := finder.Show(t.Context(), "mine")
		if got.Usable() != nil || got.Manifest.Name != "any" || got.CLI.Path != dir+"/agent" || !slices.Equal(got.CLI.Args, []string{"--serve"}) {
			t.Errorf("got %+v", got)
		}
	}
	if asked, _ := os.ReadFile(dir + "/asked"); len(asked) != 1 {
		t.Errorf("the broken adapter was started %d times, want once", len(asked))
	}
	for name, want := range map[string]string{"gone": "/no/agent is not installed", "any": "serves the CLIs that you add"} {
		if got, _ := finder.Show(t.Context(), name); !strings.Contains(fmt.Sprint(got.Usable()), want) {
			t.Errorf("%s: got %v", name, got.Usable())
		}
	}
}
