package flowverse

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hmz.local/core/internal/flow/interp"
)

func says(word string) string { return fmt.Sprintf("flow(lambda ctx: 0, description = %q)\n", word) }

// project makes a workspace and a home. A file's name starts with ~/ or is in the workspace.
func project(t *testing.T, files map[string]string) string {
	t.Helper()
	workspace, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("HUMANIZE_HOME", "")
	t.Setenv("PATH", "/usr/bin:/bin")
	for name, text := range files {
		path := filepath.Join(workspace, name)
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			path = filepath.Join(home, rest)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return workspace
}

func crowded(t *testing.T) string {
	t.Helper()
	workspace := project(t, map[string]string{
		".hmz/flows/rlar.star":       says("local rlar"),
		".hmz/flows/both.star":       says("file"),
		".hmz/flows/both/flow.star":  says("folder"),
		".hmz/flows/broken.star":     "def main(:\n",
		".hmz/flows/_helper.star":    says("helper"),
		".hmz/flows/both_test.star":  "",
		".hmz/flows/notes.md":        "",
		".hmz/flows/old/__init__.py": "",
		".hmz/flows/many.star":       "[flow(lambda ctx: 0, name = n, description = n, hidden = n == 'c') for n in ['a', 'b', 'c']]",
		"~/.hmz/flows/rlar.star":     says("user rlar"),
		"~/.hmz/flows/mine.py":       "",
		"~/.hmz/flows/mine.star":     "\ufeff\"\"\"Saved on\r\nWindows.\"\"\"\r\ndef main(ctx):\r\n\tpass\r\nflow(main)\r\n",
		"tools/x.star":               says("by path"),
		"empty.star":                 "",
		"big.star":                   strings.Repeat("#", interp.MaxSource+1),
	})
	if err := syscall.Mkfifo(filepath.Join(workspace, ".hmz/flows/pipe.star"), 0o600); err != nil {
		t.Fatal(err)
	}
	return workspace
}

func TestFind(t *testing.T) {
	workspace := crowded(t)
	for ref, want := range map[string]string{
		"rlar":                        "rlar:rlar local rlar",
		"@user/rlar":                  "rlar:rlar user rlar",
		"@official/rlar:rlar":         "rlar:rlar An actor",
		"both":                        "both:both folder",
		"mine":                        "mine:mine Saved on Windows.",
		"many:c":                      "many:c c",
		"./tools/x":                   "x:x by path",
		"tools/x.star":                "x:x by path",
		workspace + "/tools/x.star:x": "x:x by path",
		"~/.hmz/flows/rlar.star":      "rlar:rlar user rlar",
		".hmz/flows/both/":            "both:both folder",
		".hmz/flows/both/flow.star":   "both:both folder",
	} {
		if f, err := Find(workspace, ref); err != nil || !strings.HasPrefix(f.Ref+" "+f.Description, want) {
			t.Errorf("%s: got %+v, %v", ref, f, err)
		}
	}
}

func TestFindRefuses(t *testing.T) {
	workspace := crowded(t)
	for ref, want := range map[string]string{
		"":                     "no flow is named",
		"ralph_lop":            `did you mean "ralph_loop"`,
		"@locl/rlar":           `did you mean "local"`,
		"@user/chat":           `no flow "@user/chat"`,
		"@local/../flows/rlar": "no flow",
		"@local":               "no flow",
		"_helper":              "no flow",
		"tools/x":              "write ./tools/x",
		"./nowhere":            "no flow at",
		"many":                 "many:a, many:b",
		"many:z":               `has no flow "z"`,
		"broken":               "broken.star:1:",
		"old":                  "hmz-runner-python is neither on PATH nor beside hmz",
		"~/.hmz/flows/mine.py": "hmz-runner-python is neither on PATH nor beside hmz",
		"pipe":                 "not a regular file",
		"empty.star":           "declares no flow",
		"big.star":             "1 MiB",
		"file:///nowhere/y#z":  "git+URL",
	} {
		if _, err := Find(workspace, ref); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", ref, err, want)
		}
	}
}

func TestList(t *testing.T) {
	workspace := crowded(t)
	entries, err := List(workspace)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, entry := range entries {
		if entry.Err != nil {
			got = append(got, entry.Name+"!")
			continue
		}
		got = append(got, entry.Name)
		if f, err := Find(workspace, entry.Name); err != nil || f.Path != entry.Path || entry.Shadowed != (entry.Name[0] == '@') {
			t.Errorf("%+v finds %+v, %v", entry, f, err)
		}
	}
	want := strings.Fields("both broken! many:a many:b old! pipe! rlar mine @user/rlar best_of chat continue_loop fan_out flame_chase goal issues plan ralph_loop @official/rlar stateful_ralph")
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestNew(t *testing.T) {
	workspace := project(t, map[string]string{".hmz/flows/python.py": "", ".hmz/flows/early_test.star": "mine", ".hmz/flows/taken/flow.star": says("taken")})
	if path, err := New(workspace, "fix"); err != nil || path != filepath.Join(workspace, ".hmz/flows/fix.star") {
		t.Fatalf("got %s, %v", path, err)
	}
	if path, err := New(workspace, "early"); err != nil {
		t.Errorf("got %s, %v", path, err)
	} else if text, _ := os.ReadFile(filepath.Join(workspace, ".hmz/flows/early_test.star")); string(text) != "mine" {
		t.Errorf("the tests that were there became %q", text)
	}
	for _, name := range []string{"fix", "fix.star", "taken", "python", "", "../x", "_x", "a b", "x.py", "x_test"} {
		if path, err := New(workspace, name); err == nil {
			t.Errorf("%q wrote %s", name, path)
		}
	}
}

func TestDocumentedFlowsLoad(t *testing.T) {
	const page = "reference/flows.md"
	text, err := os.ReadFile(filepath.Join("../../../../docs", page))
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```python\n(.*?)```").FindAllSubmatch(text, -1)
	if len(examples) == 0 {
		t.Errorf("%s has no example", page)
	}
	for _, example := range examples {
		if module, err := (interp.Source{Path: filepath.Base(page), Text: example[1]}).Load("example"); err != nil {
			t.Error(err)
		} else if warnings := module.Warnings(); len(warnings) > 0 {
			t.Error(warnings)
		}
	}
}
