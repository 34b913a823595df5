package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestChoosePython(t *testing.T) {
	root := t.TempDir()
	for path, script := range map[string]string{
		"old/python3":       "echo old 3.9",
		"bare/python3":      "echo pydantic no pydantic",
		"shim/python3":      "exit 127",
		"shim/python3.13":   "echo chatter; echo fits /shim",
		"good/python":       "echo fits /good",
		"venv/bin/python3":  "echo fits /venv",
		"stale/bin/python3": "echo old 3.10",
	} {
		write(t, filepath.Join(root, path), "#!/bin/sh\n"+script)
	}
	t.Chdir(root)
	for _, test := range []struct{ named, venv, path, want string }{
		{path: "@old:@bare:@good", want: "/good"},
		{path: "@shim:@good", want: "/shim"},
		{venv: "@venv", path: "@good", want: "/venv"},
		{venv: "@stale", path: "@good", want: "/good"},
		{named: "@good/python", venv: "@venv", want: "/good"},
		{named: "python", path: "@shim:@good", want: "/good"},
		{named: "@old/python3", path: "@good", want: "is Python 3.9; run `uv venv"},
		{named: "@absent", path: "@good", want: "absent does not start"},
		{path: "@old:@bare", want: "bare/python3 -m pip install"},
		{path: "good", want: "there is no Python on PATH"},
	} {
		for name, value := range map[string]string{pythonVariable: test.named, venvVariable: test.venv, "PATH": test.path} {
			t.Setenv(name, strings.ReplaceAll(value, "@", root+"/"))
		}
		got, err := choosePython()
		if got != test.want && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestTheManifestStartsNoPythonAndOpensOnlyInstallations(t *testing.T) {
	home := t.TempDir()
	tell := "#!/bin/sh\n: >" + filepath.Join(home, "started")
	write(t, home+"/bin/python3", tell)
	write(t, home+"/base/bin/python3.12", tell)
	write(t, home+"/base/lib/python3.12/os.py", "")
	write(t, home+"/venv/pyvenv.cfg", "")
	write(t, home+"/venv/bin/activate", "")
	for link, target := range map[string]string{"venv/bin/python": "../../base/bin/python3.12", "venv/lib": home} {
		if err := os.Symlink(target, filepath.Join(home, link)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+"/bin")
	t.Setenv(pythonVariable, "")
	t.Setenv(venvVariable, home+"/venv")

	want := []string{home + "/base/bin", home + "/base/lib", home + "/venv/bin", home + "/venv/pyvenv.cfg"}
	if got := manifest().Reads; !slices.Equal(got, want) {
		t.Errorf("reads %q, want %q", got, want)
	}
	if _, err := os.Stat(home + "/started"); err == nil {
		t.Error("a Python was started")
	}
}

func TestTheClientFitsInVariables(t *testing.T) {
	const mostForOne, mostForAll = 120 << 10, 512 << 10
	files, err := sourceFiles()
	total := 0
	for _, file := range files {
		total += len(file.text)
		if len(file.text) > mostForOne {
			t.Errorf("%s has %d bytes; split it", file.name, len(file.text))
		}
	}
	if err != nil || total == 0 || total > mostForAll {
		t.Errorf("the client has %d bytes: %v", total, err)
	}
}

func TestWriteClientReplacesOnlyItsOwnCopy(t *testing.T) {
	dir := t.TempDir()
	if err := writeClient(dir); err != nil {
		t.Fatal(err)
	}
	stale := write(t, dir+"/hmz/stale.py", "")
	if err := writeClient(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(stale); err == nil {
		t.Error("a file of the earlier copy is left")
	}

	dir = t.TempDir()
	theirs := write(t, dir+"/hmz/py.typed", "")
	if err := writeClient(dir); err == nil || !strings.Contains(err.Error(), "did not write it") {
		t.Errorf("got %v, want a refusal", err)
	}
	if _, err := os.Stat(theirs); err != nil {
		t.Error(err)
	}
}
