package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin"
)

// Users' shells and accounts rely on these homes, variables and files. An
// adapter may hush or guard more, and never less.
func TestAdaptersKeepTheirVariablesAndFiles(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/promised-manifests.json")
	must(t, err)
	var promised []plugin.Manifest
	must(t, json.Unmarshal(text, &promised))
	p := rig.New(t)
	for _, want := range promised {
		t.Run(want.Name, func(t *testing.T) {
			var got plugin.Manifest
			must(t, json.Unmarshal([]byte(p.Wait(p.Exec(filepath.Join(rig.Bin(), "hmz-plugin-"+want.Name), "describe")).Stdout), &got))
			if got.Home != want.Home || got.Endpoint != want.Endpoint || got.WatchdogSeconds != want.WatchdogSeconds {
				t.Errorf("it has the home %+v, the endpoint %q and the watchdog %v", got.Home, got.Endpoint, got.WatchdogSeconds)
			}
			for _, cloud := range want.Clouds {
				if !slices.ContainsFunc(got.Clouds, func(c plugin.Cloud) bool {
					c.Hosts, c.Reads = nil, nil
					return reflect.DeepEqual(c, cloud)
				}) {
					t.Errorf("it lacks the cloud %+v", cloud)
				}
			}
			has := slices.Concat(got.Hush().Hushed, got.Credentials)
			for _, name := range slices.Concat(want.Hushed, want.Credentials) {
				if !slices.Contains(has, name) {
					t.Errorf("it lacks %s", name)
				}
			}
		})
	}
}
