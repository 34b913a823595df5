package layout

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/grant"
)

// What git reads in a file, it reads in the file's lines when they are joined again.
func FuzzSplitConfig(f *testing.F) {
	for _, seed := range []string{
		"[commit]\n\tgpgSign\n", "\ufeff[user]\r\nname = \"a;b\" # c\\\r\nemail = d\r\n", "[core] fsmonitor = x", "[user][core]pager=x",
		"[alias]\nl = \"log \\\n  --oneline\" \\\n -3\n[tag]gpgsign=no", "[url \"git@a:\\\"]\"]insteadOf=https://a", "[a.b]c=\\\\\nd", "; [x]\n[y]z",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list := func(text string) (string, error) {
			path := filepath.Join(t.TempDir(), "config")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			settings, err := exec.CommandContext(t.Context(), "git", "config", "--file", path, "--list", "-z").Output()
			return string(settings), err
		}
		want, err := list(text)
		if err != nil {
			return
		}
		joined := joinConfig(splitConfig(text))
		if got, err := list(joined); err != nil || got != want {
			t.Errorf("git reads %q as %q, but %q as %q (%v)", text, want, joined, got, err)
		}
	})
}

func TestAnIncludeAmongTheKeysShowsNoSecret(t *testing.T) {
	yard(t)
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	sh(t, `printf '[include]\npath = .ssh/git\n' >.gitconfig
		printf '# secret\n[user]\nname = Ada\n[url "https://secret@forge.test/"]\ninsteadOf = a\n[github] token = secret\n' >.ssh/git`)
	plan, err := Resolve(request("~/work", grant.Grant{}))
	if err != nil {
		t.Fatal(err)
	}
	all := fmt.Sprint(plan.files)
	if strings.Contains(all, "secret") || !strings.Contains(all, "Ada") {
		t.Errorf("got %q, want the name alone", all)
	}
}
