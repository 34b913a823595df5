package account

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestAFormerKeyLeavesTheHome(t *testing.T) {
	listing := tool
	listing.Manifest.Ways = []plugin.Way{{Name: "key", Asks: []plugin.Ask{{Variable: "TOOL_KEY", Formerly: "OLD_KEY", Secret: true}}}}
	for saved, wantMoved := range map[string]bool{key: true, "${TOOL_KEY}": true, "a key that the user saved later": false} {
		dir := filepath.Join(freshHome(t), ".hmz/providers/tool/old")
		save(t, dir+"/provider.json", `{"cli": "tool", "name": "old", "way": "key", "env": {"OLD_KEY": "`+key+`"}}`)
		save(t, dir+"/home/auth.json", saved)
		launch, err := Resolve(listing, "old", loaded(t), nil)
		must(t, err)
		stored, err := Find("tool", "old", loaded(t))
		must(t, err)
		left, err := os.ReadFile(dir + "/home/auth.json")
		must(t, err)
		if moved := stored.Env["TOOL_KEY"] == key; moved != wantMoved || strings.Contains(string(left), key) {
			t.Errorf("with %q saved, the key has moved: %t, and the home has %q", saved, moved, left)
		}
		if wantMoved && strings.Contains(strings.Join(launch.Vars, " "), key) {
			t.Errorf("with %q saved, the CLI gets the key", saved)
		}
	}
}
