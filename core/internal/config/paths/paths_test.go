package paths

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMoves(t *testing.T) {
	home := func() { _, _ = Home() }
	flows := func() { _, _ = UserFlows() }
	project := func(dir string) func() { return func() { Project(dir) } }
	for name, c := range map[string]struct {
		parent, variable string
		both             bool
		look             func()
		moved            bool
	}{
		"home":                  {"user", "", false, home, true},
		"user flows":            {"user", "", false, flows, true},
		"home, variable set":    {"user", "other", false, home, false},
		"flows, variable set":   {"user", "other", false, flows, false},
		"home, both exist":      {"user", "", true, home, false},
		"project":               {"work", "other", false, project("work"), true},
		"project, both exist":   {"work", "", true, project("work"), false},
		"project is the home":   {"work", "work/.humanize/", false, project("work"), false},
		"project in ~":          {"user", "", false, project("user"), true},
		"project in ~, var set": {"user", "other", false, project("user"), false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			t.Setenv("HOME", dir+"/user")
			t.Setenv("HUMANIZE_HOME", c.variable)
			must(t, os.MkdirAll(c.parent+"/.humanize/mark", 0o755))
			if c.both {
				must(t, os.Mkdir(c.parent+"/.hmz", 0o755))
			}
			c.look()
			if _, err := os.Stat(c.parent + "/.hmz/mark"); (err == nil) != c.moved {
				t.Errorf("want moved = %v, but stat gives %v", c.moved, err)
			}
		})
	}
}

func TestRootsAreNotMadeInAdvance(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("HUMANIZE_HOME", dir+"/h")
	home, _ := Home()
	flows, _ := UserFlows()
	if made, _ := os.ReadDir(dir); home != dir+"/h" || flows != dir+"/.hmz/flows" || len(made) > 0 {
		t.Errorf("home %s, flows %s, made %v", home, flows, made)
	}
}

func TestMachine(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	dir, err := Machine()
	must(t, err)
	info, err := os.Stat(dir)
	must(t, err)
	if info.Mode().Perm() != 0o700 || exposure(info, os.Geteuid()+1) != "belongs to another user" {
		t.Errorf("mode %v; to a stranger: %q", info.Mode(), exposure(info, os.Geteuid()+1))
	}
	refused := func(why string) {
		if _, err := Machine(); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	must(t, os.Chmod(dir, 0o720))
	refused("written by other users")
	must(t, os.Remove(dir))
	must(t, os.Symlink(t.TempDir(), dir))
	refused("symbolic link")
}

func TestWorkspaceAndKey(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.Symlink(dir, dir+"/link"))
	t.Chdir(dir + "/link")
	if got, err := Workspace("."); got != dir {
		t.Errorf("got %q, %v; want %q", got, err, dir)
	}
	if got := Key("/home/zoë/b.c"); got != "-home-zo--b-c" {
		t.Errorf("got %q", got)
	}
	deep := strings.Repeat("/deep", 80)
	if len(Key(deep)) != 255 || Key(deep) == Key(deep+"r") {
		t.Errorf("a long path has the key %q", Key(deep))
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("HOME", "/h")
	for path, want := range map[string]string{"~": "/h", "~/a": "/h/a", "~bob/a": "~bob/a", "a/~/b": "a/~/b", "": ""} {
		if got, err := Expand(path); got != want || err != nil {
			t.Errorf("%q: got %q, %v", path, got, err)
		}
	}
	t.Setenv("HOME", "")
	if got, err := Expand("~/a"); got != "~/a" || err == nil {
		t.Errorf("with no home: got %q, %v", got, err)
	}
}
