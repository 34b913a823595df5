package toolfence

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hmz.local/core/internal/agent/toolfence/shim"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
)

var patterns = []string{".cli/settings.json", ".mcp.json", ".cli/agents/*.md", ".cli/agents/*/*.md", ".cli/skills/*/SKILL.md"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// project returns a repository with those files, each of which holds its own name.
func project(t *testing.T, names ...string) *environment.Environment {
	t.Helper()
	dir := t.TempDir()
	for _, name := range append(names, ".git/HEAD") {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	return &environment.Environment{Machine: machine.Local{}, Dir: dir, Root: dir, Vars: []string{"HOME=/nowhere"}, Grant: grant.Grant{Local: grant.All}}
}

func TestPlainSettingsAreWhatAProcessFinds(t *testing.T) {
	files := []string{".cli/settings.json", ".mcp.json", ".cli/agents/a.md", ".cli/agents/team/b.md", ".cli/skills/s/SKILL.md"}
	spots := append([]string{".cli", ".cli/agents", ".cli/agents/team", ".cli/skills", ".cli/skills/s"}, files...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 80 {
		env := project(t, files...)
		spot := filepath.Join(env.Dir, spots[random.IntN(len(spots))])
		moved := filepath.Join(env.Dir, "moved")
		must(t, os.Rename(spot, moved))
		near, _ := filepath.Rel(filepath.Dir(spot), moved)
		kind := random.IntN(7)
		must(t, []func() error{
			func() error { return os.Symlink(moved, spot) },
			func() error { return os.Symlink(near, spot) },
			func() error { return os.Symlink("/shown/only/in/the/fence", spot) },
			func() error { return syscall.Mkfifo(spot, 0o600) },
			func() error { return os.WriteFile(spot, nil, 0o600) },
			func() error { return os.Mkdir(spot, 0o700) },
			func() error { return nil },
		}[kind]())
		got, ok := plainSettings(env, patterns)
		if isLink := kind < 3; ok == isLink {
			t.Fatalf("with kind %d at %s, ok is %v", kind, spot, ok)
		}
		if !ok {
			continue
		}
		want := map[string][]byte{}
		must(t, shim.AddSettings(want, os.DirFS(env.Dir), env.Dir, patterns))
		if len(want) == 0 || !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("with kind %d at %s, got %q, want %q", kind, spot, got, want)
		}
	}
}

func TestOtherSettingsAreLeftToTheFence(t *testing.T) {
	for name, change := range map[string]func(*environment.Environment){
		"no repository's top": func(e *environment.Environment) { must(t, os.RemoveAll(e.Dir+"/.git")) },
		"the user's home":     func(e *environment.Environment) { e.Vars = []string{"HOME=" + e.Dir} },
		"a narrower grant":    func(e *environment.Environment) { e.Grant = grant.Grant{} },
		"a private file":      func(e *environment.Environment) { e.Hidden = func() []string { return []string{e.Dir + "/.mcp.json"} } },
		"a huge file": func(e *environment.Environment) {
			must(t, os.WriteFile(e.Dir+"/.mcp.json", []byte(strings.Repeat(" ", 4<<20+1)), 0o600))
		},
	} {
		env := project(t, ".mcp.json")
		change(env)
		if files, ok := plainSettings(env, patterns); ok {
			t.Errorf("with %s, %d files were read outside the fence", name, len(files))
		}
	}
	env := project(t)
	env.Grant = grant.Grant{}
	if files, ok := plainSettings(env, patterns); !ok || len(files) > 0 {
		t.Errorf("a project without settings gave %q, %v", files, ok)
	}
}
