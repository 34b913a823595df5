package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/known"
)

// A sign-in that only the adapter knows is readable where that adapter is not
// installed. One that only the SDK knows is hidden from its own CLI.
func TestTheKnownSignInsAgreeWithTheAdapters(t *testing.T) {
	t.Parallel()
	type listing struct {
		Name     string
		Manifest plugin.Manifest
	}
	var listed []listing
	if ran := newProject(t).Run("plugin", "list", "--json"); json.Unmarshal([]byte(ran.Stdout), &listed) != nil {
		t.Fatalf("no list: %s%s", ran.Stdout, ran.Stderr)
	}
	for _, cli := range known.SignIns() {
		i := slices.IndexFunc(listed, func(l listing) bool { return l.Name == cli.Name })
		if i < 0 {
			t.Fatalf("%s is not listed", cli.Name)
		}
		own := listed[i].Manifest
		for _, entry := range own.Credentials {
			if cli.Home == own.Home && !slices.Contains(cli.Credentials, entry) && !strings.HasSuffix(entry, ".lock") {
				t.Errorf("%s: known.SignIns lacks %s", cli.Name, entry)
			}
		}
		for _, entry := range cli.Credentials {
			if strings.HasPrefix(entry, "home/") && !slices.Contains(own.Credentials, entry) {
				t.Errorf("%s: the manifest lacks %s", cli.Name, entry)
			}
		}
	}
}
