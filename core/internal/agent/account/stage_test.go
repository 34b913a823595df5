package account

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin"
)

const key = "made-up-key-0123456789"

// tool is a CLI whose own server is a closed port on loopback.
var tool = adapter.Listing{Name: "tool", Path: "/bin/true", CLI: adapter.CLI{Path: "/bin/echo"}, Manifest: plugin.Manifest{
	Name: "tool", Home: plugin.Home{Env: "TOOL_HOME", Default: "~/.tool"},
	Credentials:     []string{"home/auth.json", "home/state.json", "user/state.json", "config/tool"},
	Moves:           map[string]string{"config/tool": "TOOL_CONFIG"},
	Shared:          []string{"settings.json", "skills", "auth.json"},
	EndpointAliases: []string{"VENDOR_URL"},
	Endpoint:        "TOOL_URL", DefaultURL: "http://127.0.0.1:1", Dialect: plugin.AnthropicMessages,
	Keys:    []plugin.Key{{Variable: "TOOL_TOKEN", Bearer: true}, {Variable: "TOOL_KEY"}},
	Hushed:  []string{"XAI_API_KEY", "TOOL_MODEL", "TOOL_CUSTOM_HEADERS"},
	Clouds:  []plugin.Cloud{{Switch: "TOOL_CLOUD"}},
	Ways:    []plugin.Way{{Name: "login", Login: []string{"login"}}, {Name: "key", Asks: []plugin.Ask{{Variable: "TOOL_KEY", Secret: true}}}},
	Catalog: plugin.Catalog{Args: []string{`{"models": ["own"]}`}, Path: "models"},
	Efforts: []string{"low"},
}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), key) {
		t.Errorf("got %v, want an error with %q and without the key", err, words)
	}
}

// freshHome makes an empty home the working directory.
func freshHome(t *testing.T) string {
	home := fence.Resolved(t.TempDir())
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("HUMANIZE_HOME", "")
	t.Setenv("TOOL_HOME", "")
	t.Setenv("TMPDIR", t.TempDir())
	return home
}

func save(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func loaded(t *testing.T) *settings.Settings {
	t.Helper()
	user, err := settings.Load()
	must(t, err)
	return user
}

// work stores the account tool@work.
func work(t *testing.T, a Account) Account {
	t.Helper()
	a.CLI, a.Name = "tool", "work"
	must(t, Add(a, true))
	a, err := read("tool", "work")
	must(t, err)
	return a
}

func launch(t *testing.T, name string, shell ...string) Launch {
	t.Helper()
	l, err := Resolve(tool, name, loaded(t), shell)
	must(t, err)
	return l
}
