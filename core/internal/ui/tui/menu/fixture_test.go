package menu_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/env/gitrepo/gittest"
	"hmz.local/sdk/plugin"
)

const (
	hostile = "\x1b[2J\x1b[45m\x1b]0;title\a\u202e\x07"
	madeUp  = "made-up-0123456789abcdef"
)

// A fixture is a fresh home and workspace, with one CLI and its model server.
type fixture struct {
	t                       *testing.T
	home, workspace, server string
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	gittest.Isolate(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+madeUp {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte(`{"data": [{"id": "large"}, {"id": "small"}]}`))
	}))
	t.Cleanup(server.Close)
	w, bin := fixture{t: t, home: os.Getenv("HOME"), server: server.URL}, t.TempDir()
	w.workspace, err = paths.Workspace(t.TempDir())
	key := plugin.Ask{Variable: "FAKE_API_KEY", Prompt: "The key", Secret: true}
	manifest, errJSON := json.Marshal(plugin.Manifest{
		Name: "fake", Version: "1.0.0", Protocol: plugin.Protocol, Program: "fake", Efforts: []string{"low", "high"},
		Home: plugin.Home{Env: "FAKE_HOME", Default: "~/.fake"}, Endpoint: "FAKE_URL", Dialect: plugin.ChatCompletions,
		Keys: []plugin.Key{{Variable: key.Variable, Bearer: true}}, DefaultURL: server.URL,
		Ways: []plugin.Way{
			{Name: "login", Help: "its own sign-in", Login: []string{"login"}},
			{Name: "key", Help: "a key" + hostile, Asks: []plugin.Ask{key}},
		},
		Recipes: []plugin.Recipe{{Name: "nearby", Source: "made up", Key: key.Variable}},
	})
	if err := errors.Join(err, errJSON, os.Symlink(git, filepath.Join(bin, "git"))); err != nil {
		t.Fatal(err)
	}
	w.write(filepath.Join(bin, "hmz-plugin-fake"), "#!/bin/sh\nprintf '%s' '"+string(manifest)+"'\n")
	w.write(filepath.Join(bin, "fake"), `#!/bin/sh
[ "$1" = login ] || { echo 1.2.3; exit; }
[ -e "$HOME/refuse" ] && { echo 'the vendor said no' >&2; exit 1; }
echo in >> "$FAKE_HOME/signed"
`)
	t.Setenv("PATH", bin)
	return w
}

func (w fixture) write(path, text string) {
	w.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		w.t.Fatal(err)
	}
}

func (w fixture) project(name, text string) { w.write(filepath.Join(w.workspace, ".hmz", name), text) }

func (w fixture) settings(text string) { w.write(filepath.Join(w.home, ".hmz", "settings.yaml"), text) }

// read returns a file under hmz's home, or "".
func (w fixture) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.home, ".hmz", name))
	return string(text)
}

func (w fixture) holds(name string, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(w.read(name), text) {
			w.t.Fatalf("no %q in %s:\n%s", text, name, w.read(name))
		}
	}
}

func (w fixture) lacks(name string, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if strings.Contains(w.read(name), text) {
			w.t.Fatalf("%q is in %s:\n%s", text, name, w.read(name))
		}
	}
}
