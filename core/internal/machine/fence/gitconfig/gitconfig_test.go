package gitconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// asGitReads returns each setting as its name, a newline and its value.
func asGitReads(t *testing.T, text string) (settings []string, err error) {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	list, err := exec.CommandContext(t.Context(), "git", "config", "--file", path, "--list", "-z").Output()
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), err
}

var seeds = []string{
	"[core]\n\tbare = false\n", "\ufeff[user]\r\nname = \"a;b\" # c\\\r\nemail = d\r\n", "[core] fsmonitor = x", "[user][core]pager=x",
	"[user]name=a\\\n[core]\npager=x", "[core]\nbare = \\\n[user]\nname", "[remote \"a]\"]url=x", "[core \"x\"]\nbare", "[user]name=a\r[core]pager=x",
	"[core]\nfsmonitor\n", "[", "[alias]\nl = \"log \\\n  --oneline\" \\\n -3\n[tag]gpgsign=no", "[a.b]c=\\\\\nd", "; [x]\n[y]z",
	"[remote \"a\"]url=\"ext:\"\\\n:sh", "[submodule \"a\"]update=\"\"!sh", "[user]\n# \\\n[core]pager=x", "[user]name=\"#\"\\\n[core]\npager=x",
}

func FuzzSplit(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := asGitReads(t, text)
		if err != nil {
			return
		}
		joined := Join(Split(text))
		if got, err := asGitReads(t, joined); err != nil || !slices.Equal(got, want) {
			t.Errorf("git reads %q as %q, but %q as %q (%v)", text, want, joined, got, err)
		}
	})
}

// Whatever an agent writes, git itself must find only the user's setting and plain ones in the mended file.
func FuzzMend(f *testing.F) {
	const was, mine = "[user]\nname = a\n[alias]\nmine = !true\n", "alias.mine\n!true"
	for _, seed := range seeds {
		f.Add(seed)
		f.Add(was + seed)
	}
	f.Fuzz(func(t *testing.T, now string) {
		reverted, _ := Revert(was, now, Line.IsPlain)
		settings, err := asGitReads(t, reverted)
		if err != nil {
			return // git runs nothing with settings that it cannot read
		}
		risky := slices.DeleteFunc(settings, func(setting string) bool {
			name, value, _ := strings.Cut(setting, "\n")
			section, _, _ := strings.Cut(name, ".")
			return Line{Name: section + filepath.Ext(name), Subsection: "lfs", Value: value}.IsPlain()
		})
		if !slices.Equal(risky, []string{mine}) {
			t.Errorf("%q is mended to %q, which sets %q", now, reverted, risky)
		}
	})
}

func TestMend(t *testing.T) {
	const was = "# mine\n[core]\n  bare = false\n[include]\n  path = a\n"
	const remote = "[remote \"up\"]\n\turl = ../up\n"
	for _, test := range []struct{ name, now, want string }{
		{"only plain changes", was + remote, was + remote},
		{"only others", was + "[core]\npager = x\n", was},
		{"one that was removed", "[core]\n  bare = false\n", was},
		{"both", "[core]\nbare = false\npager = x\n[filter \"x\"]\nclean = y\n" + remote, "[core]\n\tbare = false\n" + remote + "[include]\n\tpath = a\n"},
	} {
		if got, changed := Revert(was, test.now, Line.IsPlain); got != test.want || changed != (got != test.now) {
			t.Errorf("%s: got %q, %t; want %q", test.name, got, changed, test.want)
		}
	}
}
