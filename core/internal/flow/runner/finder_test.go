package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const soundManifest = `{"name":"sh","language":"Shell","version":"1.0.0","protocol":1,"resume":"replay","extension":".sh"`

func TestBadManifestsAreRefused(t *testing.T) {
	for more, want := range map[string]string{
		`}`:                          "<nil>",
		`,"protocol":2,"folders":3}`: "update hmz",
		`,"protocol":0}`:             "update the runner",
		`,"name":"other"}`:           "rename the file",
		`,"resume":""}`:              "resume must be",
		`,"extension":".star"}`:      "extension must be",
		`,"extension":"/../x.sh"}`:   "extension must be",
		`,"entry":"../main.sh"}`:     "entry must be",
		`,"folders":["~/../x"]}`:     "inside the workspace",
		`,"folders":["/etc"]}`:       "inside the workspace",
		``:                           "no manifest",
	} {
		if _, err := parseManifest([]byte(soundManifest+more), "sh"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", more, err, want)
		}
	}
}

func FuzzParseManifest(f *testing.F) {
	f.Add(soundManifest + `,"entry":"main.sh","folders":["a","~/b"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseManifest([]byte(text), "sh")
		if err == nil && (strings.Contains(m.Entry+m.Extension, "/") || slices.ContainsFunc(m.Folders, filepath.IsAbs)) {
			t.Errorf("accepted %+v", m)
		}
	})
}

func TestOnlyAnEditOfASourceStopsAStart(t *testing.T) {
	for name, isSource := range map[string]bool{"flow.sh": true, "lib/more.sh": true, "absent.sh": true, "data.txt": false, ".venv/x.sh": false} {
		dir := t.TempDir()
		flow, file := filepath.Join(dir, "flow.sh"), filepath.Join(dir, name)
		write := func(text string) {
			if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if name != "absent.sh" {
			write("one")
		}
		all := stampAll([]string{flow, file})
		r := Runner{sources: all.sources(flow)}
		if err := r.Unchanged(); err != nil {
			t.Fatal(err)
		}
		write("two")
		if err := r.Unchanged(); (err != nil) != isSource || all.changed() != file {
			t.Errorf("%s: got %v, and the cache sees %q", name, err, all.changed())
		}
	}
}
