package adapter

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence/layout"
)

func TestWhatWinsOverAPreset(t *testing.T) {
	_, install := onPath(t)
	install("hmz-plugin-any", describing("any", `,"generic":true,"presets":[{"name":"tool","program":"some-tool","args":["--serve"],"config":["work/.tool"]}]`))
	install("some-tool", "")
	want := func(f Finder, adapter string, args ...string) {
		t.Helper()
		shown, err := f.Show(t.Context(), "tool")
		listed := slices.DeleteFunc(f.List(t.Context()), func(l Listing) bool { return l.Name != "tool" })
		if err != nil || len(listed) != 1 {
			t.Fatalf("it is listed as %+v: %v", listed, err)
		}
		for _, l := range []Listing{shown, listed[0]} {
			if l.Usable() != nil || l.Manifest.Name != adapter || !slices.Equal(l.CLI.Args, args) {
				t.Errorf("got %+v, want the adapter %s with %q", l, adapter, args)
			}
		}
	}
	want(Finder{}, "any", "--serve")
	places, _ := Finder{}.Installed(t.Context())
	if !slices.ContainsFunc(places, func(p layout.Places) bool { return p.Name == "tool" && len(p.Config) == 1 }) {
		t.Errorf("the fence is told of %+v", places)
	}
	want(Finder{Added: map[string]settings.AddedCLI{"tool": {Command: []string{"some-tool", "mine"}}}}, "any", "mine")
	install("hmz-plugin-tool", describing("tool", `,"program":"some-tool"`))
	want(Finder{}, "tool")
}

func TestAnOldCLISaysHowToUpdate(t *testing.T) {
	_, install := onPath(t)
	for _, row := range []struct {
		version, least string
		old            bool
	}{
		{"1.9.0", "1.10.0", true}, {"1.10", "1.10.0", false}, {"2.0.0-beta", "2.0.0", false}, {"unknown", "1.0.0", false},
		{"0.1.0-rc.7", "0.1.0-rc.10", true}, {"0.1.0", "0.1.0-rc.10", false},
		{"2025.09.18-7ae6800", "2026.01.01", true}, {"2026.08.09-0a", "2026.01.01", false},
	} {
		install("hmz-plugin-tool", describing("tool", `,"program":"some-tool","version_args":["-V"],"install":"get tool","least":"`+row.least+`"`))
		install("some-tool", "echo "+row.version)
		got, _ := Finder{Afresh: true}.Show(t.Context(), "tool")
		_, old := errors.AsType[*OldError](got.Usable())
		if old != row.old || old != strings.Contains(fmt.Sprint(got.Usable()), row.least+" or later; update it with: get tool") {
			t.Errorf("%+v: got %v", row, got.Usable())
		}
	}
}

func TestOnlyAListingTrustsAPackage(t *testing.T) {
	dir, install := onPath(t)
	install("hmz-plugin-tool", describing("tool", `,"program":"some-tool","version_args":["-V"]`))
	if err := errors.Join(os.MkdirAll(dir+"/node_modules/tool/bin", 0o755), os.Symlink("node_modules/tool/bin/main", dir+"/some-tool"),
		os.WriteFile(dir+"/node_modules/tool/package.json", []byte(`{"version":"1.0.0","bin":{"some-tool":"bin/main"}}`), 0o644)); err != nil {
		t.Fatal(err)
	}
	install("node_modules/tool/bin/main", "echo 2.0.0")
	listed := func(f Finder) string {
		all := f.List(t.Context())
		return all[slices.IndexFunc(all, func(l Listing) bool { return l.Name == "tool" })].CLI.Version
	}
	shown, _ := Finder{}.Show(t.Context(), "tool")
	if got := []string{listed(Finder{}), listed(Finder{Afresh: true}), shown.CLI.Version}; !slices.Equal(got, []string{"1.0.0", "2.0.0", "2.0.0"}) {
		t.Errorf("listed, listed afresh and shown, it is %q", got)
	}
}
