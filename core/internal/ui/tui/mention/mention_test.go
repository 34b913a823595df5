package mention

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestListObeysGit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	for _, name := range []string{"src/a b.go", "gone", "build/out", ".cache/x", "bad\x1b[2J", ".gitignore"} {
		name = filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte("build\n.cache\n"), 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	check := func(want ...string) {
		t.Helper()
		if got := List(t.Context(), dir).Match("", 50); !slices.Equal(got, want) {
			t.Errorf("listed %q, want %q", got, want)
		}
	}
	check("gone", "src/", "build/", ".gitignore", "build/out", "src/a b.go")
	setup := exec.Command("sh", "-c", "git init -q && git add gone && rm gone && git config core.fsmonitor 'touch ran'")
	setup.Dir = dir
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	check("src/", ".gitignore", "src/a b.go")
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("the listing ran a command from the repository's settings")
	}
}

func TestTheBestMatchComesFirst(t *testing.T) {
	x := NewIndex([]string{"m/a/i/n.txt", "docs/domain.md", "cmd/Main.go", "main.go", "other"})
	if got, want := x.Match("main", 4), []string{"main.go", "cmd/Main.go", "docs/domain.md", "m/a/i/n.txt"}; !slices.Equal(got, want) {
		t.Errorf("matched %q, want %q", got, want)
	}
}

// A path that is offered can be typed: its mention, less the closing quote, finds it again.
func FuzzMentions(f *testing.F) {
	for _, seed := range []string{"a.go", "a b/c", "漢字/İ.txt", "@x/@y", "/", "a//b/", `q"`, "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		x := NewIndex([]string{name})
		x.Match(name, 1)
		for _, offered := range x.Match("", 10) {
			word := strings.TrimSuffix(Word(offered), `"`)
			if query, typed, found := Query("see " + word); !found || query != offered || typed != word {
				t.Errorf("%q reads as %q", word, query)
			}
		}
		if _, _, found := Query("me@example.org"); found {
			t.Error("an address reads as a mention")
		}
	})
}

func BenchmarkMatchIn100000Files(b *testing.B) {
	var paths []string
	for i := range 100_000 {
		paths = append(paths, fmt.Sprintf("services/part%d/internal/handler_%d.go", i/50, i))
	}
	x := NewIndex(paths)
	for b.Loop() {
		x.Match("handler9", 50)
	}
}
