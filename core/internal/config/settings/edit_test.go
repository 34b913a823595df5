package settings_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	_ "hmz.local/core/internal/machine/backend" // registers the backends
)

// writeSettings puts text in a fresh home, and returns a function that reads the file.
func writeSettings(t *testing.T, text string) (read func() string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HUMANIZE_HOME", home)
	path := filepath.Join(home, "settings.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
}

func TestEditsKeepEveryCommentOnItsOwnLine(t *testing.T) {
	lines := []string{
		"details: true", "fallbacks:", "  - spec: a", "    to: [b]", "  - {spec: b, tries: 2}", "notify: say", "runtimes:", "  ssh:",
		"    one:", "      host: h1", "      user: me", "    two: {host: h2}", "  docker:", "    box:", "      image: i", "workspaces:", "  /w:", "    flow: chat",
	}
	edits := []func() error{
		func() error { return settings.RemoveFallback(spec.Agent{CLI: "a"}) },
		func() error { return settings.RemoveFallback(spec.Agent{CLI: "b"}) },
		func() error { return settings.RemoveRuntime("ssh", "one") },
		func() error { return settings.RemoveRuntime("ssh", "two") },
		func() error { return settings.EditRuntime("docker", "box", []string{"image=", "cpus=2"}) },
		func() error { return settings.SetGeneral(true, "") },
		func() error { return settings.Forget("/w") },
	}
	note := regexp.MustCompile(`# note \d+\b`)
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text strings.Builder
		for i, line := range append(lines, "") {
			if random.IntN(3) == 0 {
				indent := line[:len(line)-len(strings.TrimLeft(line, " "))]
				fmt.Fprintf(&text, "%s# note %d\n%s", indent, i, strings.Repeat("\n", random.IntN(2)))
			}
			text.WriteString(line + "\n")
		}
		read := writeSettings(t, text.String())
		for _, i := range random.Perm(len(edits)) {
			before := read()
			err := edits[i]()
			got := note.FindAllString(read(), -1)
			want := note.FindAllString(text.String(), -1)
			if err != nil || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Fatalf("seed %d, edit %d: %v; from\n%s\nit made\n%s", seed, i, err, before, read())
			}
		}
	}
}

func TestEditRuntime(t *testing.T) {
	read := writeSettings(t, "runtimes:\n  ssh:\n    a:\n      host: old # the lab\n      user: me\n      env: {A: one, B: two}\n    b: &b {host: b}\n")
	if err := settings.EditRuntime("ssh", "a", []string{"host=new", "user=", "env.A=", "env.C=three", "fallback=ssh:b"}); err != nil {
		t.Fatal(err)
	}
	want := "runtimes:\n  ssh:\n    a:\n      host: new # the lab\n      env: {B: two, C: three}\n      fallback: ['ssh:b']\n    b: &b {host: b}\n"
	for words, refusal := range map[string]string{
		"a host=h:22":         "host: write the name or address alone",
		"a env=A=b":           "runtimes.ssh.a.env: `key: value` lines",
		"a env.1-=b":          "runtimes.ssh.a.env: write `NAME: value`",
		"a fallback=ssh:a":    "its own fallback",
		"a fallback=ssh:gone": `no ssh runtime "gone"`,
		"a host.x=y":          "host: a single value",
		"b host=c":            "no entry that is only its own",
	} {
		name, pair, _ := strings.Cut(words, " ")
		if err := settings.EditRuntime("ssh", name, []string{pair}); !strings.Contains(fmt.Sprint(err), refusal) || strings.HasPrefix(fmt.Sprint(err), ":") {
			t.Errorf("%s: got %v, want %s", words, err, refusal)
		}
	}
	if read() != want {
		t.Errorf("the file is\n%s", read())
	}
}

func TestRuntimeTextsHoldNoSecret(t *testing.T) {
	writeSettings(t, "runtimes:\n  docker:\n    a: {env: {A: hush}, run_args: [--env=DB_PASSWORD=hush, -e, MODE=fast]}\n")
	user, err := settings.Load()
	if err != nil {
		t.Fatal(err)
	}
	texts, variables := user.RuntimeTexts(user.Runtimes[0])
	if got := fmt.Sprint(texts, variables); got != `map[run_args:["--env=DB_PASSWORD=****","-e","MODE=fast"]] map[env:[A]]` {
		t.Error(got)
	}
}

func TestReplaceFallback(t *testing.T) {
	read := writeSettings(t, "fallbacks:\n  - spec: a/big # first\n    timeout: 10m\n    tries: 2\n  - {spec: b, tries: 1}\n")
	user, err := settings.Load()
	if err != nil {
		t.Fatal(err)
	}
	f := user.Fallbacks[0]
	f.Tries = 0
	for _, itself := range []spec.Agent{{CLI: "a"}, {CLI: "a", Account: "local", Model: "big", Effort: "low"}} {
		f.To = []spec.Agent{itself}
		if err := settings.ReplaceFallback(f.Place, f); !strings.Contains(fmt.Sprint(err), "its own fallback") {
			t.Errorf("to %s: %v", itself, err)
		}
	}
	f.To = []spec.Agent{{CLI: "a", Model: "small"}}
	if err := settings.ReplaceFallback(f.Place, f); err != nil {
		t.Fatal(err)
	}
	if read() != "fallbacks:\n  - spec: a/big # first\n    timeout: 10m\n    to: [a/small]\n  - {spec: b, tries: 1}\n" {
		t.Errorf("the file is\n%s", read())
	}
}
