package account

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheDefaultHomeIsSeededOnlyIfAskedAndNeverOverwritten(t *testing.T) {
	freshHome(t)
	listing := tool
	listing.CLI.Path, listing.Manifest.Seeds = "/bin/sh", map[string]string{"home/first.toml": "seed"}
	file := filepath.Join(listing.Home("."), "first.toml")
	wantContent := func(want string) {
		t.Helper()
		_, err := Resolve(listing, "", loaded(t), nil)
		must(t, err)
		if got, _ := os.ReadFile(file); string(got) != want {
			t.Errorf("the file holds %q, want %q", got, want)
		}
	}
	wantContent("")
	listing.Manifest.SeedDefault = true
	wantContent("seed")
	must(t, os.WriteFile(file, []byte("mine"), 0o600))
	wantContent("mine")
}
