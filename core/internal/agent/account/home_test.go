package account

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func entries(dir string) (names []string) {
	found, _ := os.ReadDir(dir)
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}

func TestAHomeSharesSettingsAndNeverASignIn(t *testing.T) {
	home := freshHome(t)
	for _, name := range []string{"settings.json", "skills/one", "auth.json"} {
		save(t, ".tool/"+name, "the user's")
	}
	work(t, Account{})
	save(t, ".hmz/providers/tool/work/home/settings.json", "its own")
	save(t, ".hmz/providers/tool/work/user/state.json", "its state")
	l := launch(t, "work")
	for name, want := range map[string]string{"settings.json": "its own", "skills/one": "the user's", "auth.json": "", "state.json": "its state"} {
		if got, _ := os.ReadFile(filepath.Join(l.Home, name)); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	dir := home + "/.hmz/providers/tool/work"
	if !slices.Equal(l.Writes, []string{dir + "/home", dir + "/config"}) || !slices.Equal(l.Reads, []string{home + "/.tool/skills"}) {
		t.Errorf("the fence is to open %q for writing and %q for reading", l.Writes, l.Reads)
	}

	must(t, l.Unshare(tool.Manifest, home+"/.tool"))
	work(t, Account{Private: true})
	if got := entries(launch(t, "work").Home); !slices.Equal(got, []string{"settings.json", "state.json"}) {
		t.Errorf("a private home holds %q", got)
	}
}

func TestAHomeThatAVariableNamesIsLeftAsItIs(t *testing.T) {
	home := freshHome(t)
	save(t, ".tool/settings.json", "the user's")
	save(t, ".hmz/settings.yaml", "accounts: {tool: {work: {env: {TOOL_HOME: ~/.tool-work}}}}")
	if l := launch(t, "work"); l.Home != home+"/.tool-work" || len(entries(l.Home)) > 0 {
		t.Errorf("the home is %s, and holds %q", l.Home, entries(l.Home))
	}
}

func TestNoHomeShowsAnAgentTheKeys(t *testing.T) {
	home := freshHome(t)
	save(t, ".hmz/secrets/one", key)
	work(t, Account{})
	must(t, os.Symlink(".hmz", "link"))
	for _, dir := range []string{"~", filepath.Dir(home), "~/.hmz", "~/.hmz/secrets", "~/link/providers/tool/work"} {
		wantError(t, new(Account).Adopt(tool.Manifest, dir), "would show an agent")
		save(t, ".hmz/settings.yaml", "accounts: {tool: {other: {env: {TOOL_HOME: '"+dir+"'}}}}")
		_, err := Resolve(tool, "other", loaded(t), nil)
		wantError(t, err, "would show an agent")
	}
	wantError(t, new(Account).Adopt(tool.Manifest, "~/absent"), "is not a folder")
}
