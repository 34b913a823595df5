package toolhome

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hmz.local/core/internal/machine/fence/safefile"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := writeWhole(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

// readOnlyFence lets a process read all but hidden, and write only a private folder.
func readOnlyFence(t *testing.T, hidden string) Fence {
	private := t.TempDir()
	return Fence{
		Readable: func(path string) bool {
			target, _ := filepath.EvalSymlinks(path)
			return hidden == "" || target != hidden
		},
		Writable: func(path string) bool { return strings.HasPrefix(path, private) },
		Private:  private, Warm: true, Online: true,
	}
}

func TestSettingsMoveAHome(t *testing.T) {
	for file, text := range map[string]string{
		".npmrc":                   "\ufeffcache-max=5\r\ncache = ~/moved\r\n",
		".config/uv/uv.toml":       "# cache-dir = \"/no\"\ncache-dir = \"~/moved\" # a comment\n",
		".config/pnpm/config.yaml": "storeDir: ${HOME}/moved # a comment\n",
		".config/go/env":           "GOCACHEPROG=x\nGOCACHE=$HOME/moved\n",
		".cargo/config.toml":       "[build]\ntarget-dir = '~/moved'\n",
		".m2/settings.xml":         "<settings>\n  <localRepository>${user.home}/moved</localRepository>\n</settings>\n",
	} {
		home := t.TempDir()
		write(t, filepath.Join(home, file), text)
		if got := NewFinder(Vars{"HOME": home}).Folders("/work"); !slices.Contains(got, home+"/moved") {
			t.Errorf("%s: got %q", file, got)
		}
	}
}

func TestNoFolderIsRelative(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"HOME", "XDG_CONFIG_HOME", "MAVEN_OPTS"}
		for _, h := range homes {
			names = append(names, h.variable)
		}
		values := rapid.SampledFrom([]string{"", "/no/such", "relative", "~", "/no/a:b", "$HOME", "-Dmaven.repo.local=x"})
		finder := NewFinder(rapid.MapOf(rapid.SampledFrom(names), values).Draw(t, "vars"))
		for _, dir := range slices.Concat(finder.Folders("/no/work"), finder.Daemons(), finder.Credentials()) {
			if !filepath.IsAbs(dir) {
				t.Errorf("got %q", dir)
			}
		}
	})
}

func FuzzValueOf(f *testing.F) {
	f.Add("a = \"/b\" # c\r\n", "a")
	f.Add("<a>/b</a>", "<a")
	f.Add("  \"a\": \"/b\",", "a")
	f.Fuzz(func(t *testing.T, text, key string) {
		if value := valueOf(text, key); !strings.Contains(text, value) || strings.Contains(value, "\n") {
			t.Errorf("got %q", value)
		}
	})
}

func TestWarmingCopiesNothingHidden(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	write(t, home+"/key", "secret")
	write(t, home+"/.cache/node/corepack/lastKnownGood.json", "open")
	write(t, home+"/.cache/pre-commit/README", "")
	if err := os.Symlink(home+"/key", home+"/.cache/pre-commit/db.db"); err != nil {
		t.Fatal(err)
	}
	fence := readOnlyFence(t, home+"/key")
	Move(Vars{"HOME": home}, fence)
	var copied string
	err := filepath.WalkDir(fence.Private, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			copied += string(safefile.Whole(path, 0, maxCopy))
		}
		return err
	})
	if err != nil || copied != "open" {
		t.Errorf("got %q, %v", copied, err)
	}
}

func TestWarmingFollowsNoLinkOfAnAgents(t *testing.T) {
	home, outside := t.TempDir(), t.TempDir()
	write(t, home+"/.cache/pre-commit/db.db", "index")
	fence := readOnlyFence(t, "")
	if err := os.Symlink(outside, fence.Private+"/pre_commit_home"); err != nil {
		t.Fatal(err)
	}
	Move(Vars{"HOME": home}, fence)
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("%v was written outside", entries)
	}
}

// The test's own binary serves the cache, as hmz's does.
func TestGoCompilesOnlyWhatTheUsersCacheLacks(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	write(t, project+"/go.mod", "module example.test/soup\n\ngo 1.24\n")
	write(t, project+"/stock/stock.go", "package stock\n")
	write(t, project+"/soup.go", "package soup\n\nimport _ \"example.test/soup/stock\"\n")
	write(t, home+"/.config/go/telemetry/mode", "off")
	vars := Vars{"HOME": home, "PATH": os.Getenv("PATH"), "GOCACHE": home + "/cache", "GOTOOLCHAIN": "local", "GOPROXY": "off"}
	wantCompiled := func(want ...string) {
		t.Helper()
		build := exec.CommandContext(t.Context(), "go", "build", "-v", "./...")
		build.Dir = project
		for name, value := range vars {
			build.Env = append(build.Env, name+"="+value)
		}
		said, err := build.CombinedOutput()
		if err != nil || !slices.Equal(strings.Fields(string(said)), want) {
			t.Fatalf("got %s (%v), want %q", said, err, want)
		}
	}
	wantCompiled("example.test/soup/stock", "example.test/soup")
	users := glob(home+"/cache", "*/*")

	Move(vars, readOnlyFence(t, ""))
	wantCompiled()
	write(t, project+"/more.go", "package soup\n")
	wantCompiled("example.test/soup")
	wantCompiled()
	if got := glob(home+"/cache", "*/*"); !slices.Equal(got, users) {
		t.Errorf("the user's cache went from %q to %q", users, got)
	}
}
