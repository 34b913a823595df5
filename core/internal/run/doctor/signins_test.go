package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// This CLI's adapter names no payer, so anything of its own could be a way to a model.
func TestOnlyABareCLIIsCalledSignedOut(t *testing.T) {
	for name, c := range map[string]struct {
		file, variable       string
		keychain, unverified bool
	}{
		"bare": {}, "a sign-in": {file: ".tool/auth.json"}, "settings": {file: ".tool/settings.json"}, "a project's settings": {file: "tool.json"},
		"a file of variables": {file: ".env"}, "a key": {variable: "TOOL_KEY"}, "a server": {variable: "TOOL_URL"}, "a keychain": {keychain: true}, "never run": {unverified: true},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("HOME", home)
			t.Setenv("HUMANIZE_HOME", "")
			if c.variable != "" {
				t.Setenv(c.variable, "made-up")
			}
			if err := os.MkdirAll(filepath.Join(home, c.file), 0o700); err != nil {
				t.Fatal(err)
			}
			tool := adapter.Listing{Name: "tool", Path: "/bin/true", CLI: adapter.CLI{Path: "/bin/true"}, Manifest: plugin.Manifest{
				SignIn: "tool login", Home: plugin.Home{Default: "~/.tool"}, Hushed: []string{"TOOL_KEY", "TOOL_URL"}, Keychain: c.keychain, Unverified: c.unverified,
				Credentials: []string{"home/auth.json"}, Config: []string{"home/settings.json", "work/tool.json"},
			}}
			got := signIns(t.Context(), []adapter.Listing{tool}, &settings.Settings{}, home)
			told := len(got) == 1 && got[0] == Finding{"sign-ins", "tool", Note, "it is signed out; run `tool login`"}
			if told != (name == "bare") || !told && len(got) > 0 {
				t.Errorf("got %+v", got)
			}
		})
	}
}
