package settings

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/fsutil/filelock"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// saved makes one folder both a home and a project's .hmz, and writes a file there.
func saved(t *testing.T, name, text string) {
	t.Chdir(t.TempDir())
	t.Setenv("HUMANIZE_HOME", ".hmz")
	must(t, os.Mkdir(".hmz", 0o755))
	must(t, os.WriteFile(".hmz/"+name, []byte(text), 0o600))
}

func add(key string) error {
	return update(func(root *yaml.Node) error {
		root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: yaml.ScalarNode, Value: "1"})
		return nil
	})
}

func content() string {
	text, _ := os.ReadFile(".hmz/settings.yaml")
	return string(text)
}

func TestUpdateKeepsWhatIsThere(t *testing.T) {
	for _, text := range []string{"", "# only a comment\n", "# top\nz: &z\n  k: v # why\n# next\na:\n  <<: *z\ndetails: yes\n"} {
		saved(t, "real.yaml", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
		must(t, os.Chmod(".hmz/real.yaml", 0o640))
		must(t, os.Symlink("real.yaml", ".hmz/settings.yaml"))
		must(t, add("new"))
		info, err := os.Stat(".hmz/real.yaml")
		must(t, err)
		if link, _ := os.Readlink(".hmz/settings.yaml"); content() != text+"new: 1\n" || link != "real.yaml" || info.Mode() != 0o640 {
			t.Errorf("link %q, mode %v, content:\n%s", link, info.Mode(), content())
		}
		if s, err := Load(); err != nil || s.Details != strings.Contains(text, "details") {
			t.Errorf("loaded %+v, %v", s, err)
		}
	}
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	saved(t, "other", "")
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			if err := add(fmt.Sprint("k", i)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	files, _ := os.ReadDir(".hmz")
	for _, file := range files {
		if info, _ := file.Info(); info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v", file.Name(), info.Mode())
		}
	}
	if strings.Count(content(), "\n") != 8 || len(files) != 3 {
		t.Errorf("files %v, content:\n%s", files, content())
	}
}

func TestAStuckLockIsGoneWithout(t *testing.T) {
	saved(t, fileName, "")
	stuck, err := filelock.Hold(t.Context(), ".hmz/.settings.yaml.lock")
	must(t, err)
	defer stuck.Close()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if err := add("k"); err != nil || time.Since(start) != 30*time.Second || content() != "k: 1\n" {
			t.Errorf("after %v: %v, %q", time.Since(start), err, content())
		}
	})
}

func TestUnreadableSettingsAreNamedAndKept(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: c: d\n": ":2: ", "a: b: c\n": ":1: ", "a: 1\nb: *no\nc: 1\n": ":2: ", "a: 1\nb: \xff\n": ":2: ", "- a\n": ":1: ",
		"a: 1\na: 2\n": ":2: ", "a: 1\n---\nb: 2\n": ":2: ", "\ndetails: loud\n": ":2: details", "a: &a [*a]\n": ":1: ",
		strings.Repeat("#", sizeLimit+1): " is over the limit of 4 MiB",
	} {
		saved(t, fileName, text)
		if _, err := Load(); err == nil || !strings.Contains(err.Error(), fileName+want) {
			t.Errorf("%.30q gave %v, want %q", text, err, want)
		}
		if add("k") == nil || content() != text {
			t.Errorf("%.30q was overwritten", text)
		}
	}
}

func TestDefaults(t *testing.T) {
	saved(t, "defaults.yaml", `flows:
  one: &one
    agents: c:high
    params: {n: 1.10, list: [a, 2, {z: null, a: 2026-01-02}]}
    budget: {duration: 2h, cost: null}
  two:
    <<: *one
    agents: {b: c/m, a: d}
    envs: {r: local/./x}
`)
	defaults, err := LoadDefaults(".")
	must(t, err)
	if names := defaults.Names(); !reflect.DeepEqual(names, []string{"one", "two"}) {
		t.Errorf("the names are %q", names)
	}
	params := map[string]string{"n": "1.10", "list": `["a",2,{"z":null,"a":"2026-01-02"}]`, "budget.duration": "2h"}
	for name, want := range map[string]FlowDefaults{
		"one":  {[]spec.Agent{{CLI: "c", Effort: "high"}}, nil, params},
		"two":  {[]spec.Agent{{Role: "b", CLI: "c", Model: "m"}, {Role: "a", CLI: "d"}}, []spec.Env{{Role: "r", Backend: "local", Workdir: "/./x"}}, params},
		"none": {nil, nil, map[string]string{}},
	} {
		if got := defaults.For("absent", name); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestBadDefaults(t *testing.T) {
	bomb := []byte("params:\n      a0: &a0 [x, x]")
	for i := range 40 {
		bomb = fmt.Appendf(bomb, "\n      a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
	}
	for body, want := range map[string]string{
		"agent: c":                   `defaults.yaml:3: unknown key "agent"; did you mean "agents"?`,
		"allow: [push]":              "never hold a grant",
		"agents: {a: {online: all}}": "never hold a grant",
		"envs: {r: {user: all}}":     "never hold a grant",
		"envs: {r: /srv}":            "local/srv",
		"agents: [c]":                ":3: ",
		"budget: {cots: 1}":          `did you mean "cost"?`,
		"budget: {cost: -1}":         "negative",
		"params: {a: [.nan]}":        "JSON has no",
		"params: {a: }":              "no value",
		"params: {budget.cost: 1}":   "under budget:",
		string(bomb):                 "aliases expand",
	} {
		saved(t, "defaults.yaml", "flows:\n  f:\n    "+body+"\n")
		if _, err := LoadDefaults("."); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", body, err, want)
		}
	}
}

func TestStrayCharactersAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"flows:\n  f:\n\tagents: c\n":             ":3: the line is indented with a tab",
		"flows:\n  f:\n    agents: c\n\n\tx: 1\n": ":5: the line is indented with a tab",
		"```yaml\nflows:\n```\n":                  ":1: a Markdown fence",
		"flows:\n  f:\n```\n":                     ":3: a Markdown fence",
		"flows:\n\u00a0\u00a0f:\n":                ":2: the line holds a no-break space",
		"# a\u00a0b\nflows:\u00a0{}\n":            ":2: the line holds a no-break space",
	} {
		saved(t, "defaults.yaml", text)
		if _, err := LoadDefaults("."); err == nil || !strings.Contains(err.Error(), "defaults.yaml"+want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
