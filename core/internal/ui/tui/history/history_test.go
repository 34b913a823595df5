package history

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLinesComeBackByWorkspace(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HUMANIZE_HOME", home)
	must(t, Append("/a", "one\ntwo"))
	must(t, Append("/b", "three"))
	for workspace, want := range map[string][]string{"/a": {"one\ntwo"}, "/new": {"one\ntwo", "three"}} {
		if got, err := Load(workspace); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s has %q (%v), want %q", workspace, got, err, want)
		}
	}
	data, err := os.ReadFile(filepath.Join(home, "history.jsonl"))
	must(t, err)
	if !regexp.MustCompile(`^\{"at":"[-\d]{10}T[:\d]{8}\.\d{6}Z","workdir":"/a","text":"one\\ntwo"\}\n`).Match(data) {
		t.Errorf("the file holds %s", data)
	}
}

func TestSecretsAreKeptOut(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	t.Setenv("SOME_API_KEY", "from-the-shell-1234")
	must(t, secret.Set("stored", "from-the-store-1234"))
	must(t, Append("/a", "use from-the-shell-1234 from-the-store-1234 sk-ant-api03-madeUpmadeUp1234madeUpmadeUp1234 now"))
	lines, err := Load("/a")
	must(t, err)
	if strings.Contains(lines[0], "1234") || !strings.HasSuffix(lines[0], " now") {
		t.Errorf("recorded %q", lines[0])
	}
}

func TestRecallKeepsTheDraftAndSkipsRepeats(t *testing.T) {
	var r Recall
	r.Prepend([]string{"old"})
	if r.Add("old") || r.Add(" ") || !r.Add("new") {
		t.Error("want only the new line added")
	}
	text, seen := "draft", []string{}
	for _, by := range []int{-1, -1, -1, 1, 1, 1} {
		if next, found := r.Step(by, text); found {
			text, seen = next, append(seen, next)
		}
	}
	if want := []string{"new", "old", "new", "draft"}; !slices.Equal(seen, want) {
		t.Errorf("walked %q, want %q", seen, want)
	}
}
