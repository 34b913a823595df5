package adapter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

// onPath gives the test a PATH and a cache of its own, and returns a function
// that puts a script there.
func onPath(t *testing.T) (dir string, install func(name, script string)) {
	dir = t.TempDir()
	t.Setenv("PATH", dir+":/usr/bin:/bin")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	return dir, func(name, script string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func describing(name, more string) string {
	return fmt.Sprintf(`echo '{"name":%q,"version":"1.0.0","protocol":1%s}'`, name, more)
}

func TestBrokenAdaptersHideNoOther(t *testing.T) {
	_, install := onPath(t)
	want := map[string][2]string{
		"good":    {describing("good", ""), ""},
		"hangs":   {"sleep 600", "did not answer in time"},
		"floods":  {"yes", "more than 1 MiB"},
		"crashes": {"echo oops >&2; exit 1", "oops"},
		"renamed": {describing("other", ""), `named "other"`},
	}
	for name, row := range want {
		install("hmz-plugin-"+name, row[0])
	}
	for _, listing := range (Finder{}).List(t.Context()) {
		if row, ok := want[listing.Name]; ok && (row[1] == "") == (listing.Err == nil) && strings.Contains(fmt.Sprint(listing.Err), row[1]) {
			delete(want, listing.Name)
		}
	}
	if len(want) > 0 {
		t.Errorf("not listed as expected: %v", want)
	}
}

func TestAnswersAreCachedUntilTheFileChanges(t *testing.T) {
	dir, install := onPath(t)
	count := "echo >> " + dir + "/asked; "
	install("hmz-plugin-tool", count+describing("tool", `,"program":"some-tool","version_args":["-V"],"aliases":["the-tool"]`))
	for _, version := range []string{"1.2.3", "1.30.0-rc.1"} {
		install("some-tool", count+"echo tool "+version+" built today")
		for _, name := range []string{"tool", "the-tool"} {
			if got, err := (Finder{}).Show(t.Context(), name); err != nil || got.Usable() != nil || got.CLI.Version != version {
				t.Fatalf("%s: got %+v, %v", name, got, err)
			}
		}
	}
	if asked, _ := os.ReadFile(dir + "/asked"); len(asked) != 3 {
		t.Errorf("programs were started %d times, want 3", len(asked))
	}
}

func TestMissingIsNotBroken(t *testing.T) {
	_, install := onPath(t)
	install("hmz-plugin-tool", describing("tool", `,"program":"some-tool","version_args":["-V"],"install":"get tool"`))
	if got, _ := (Finder{}).Show(t.Context(), "tool"); failure.KindOf(got.Usable()) != failure.Missing || !strings.Contains(got.Usable().Error(), "get tool") {
		t.Errorf("got %v", got.Usable())
	}
	install("some-tool", "echo no runtime >&2; exit 1")
	if got, _ := (Finder{}).Show(t.Context(), "tool"); !strings.Contains(fmt.Sprint(got.Usable()), "installed but broken") {
		t.Errorf("got %v", got.Usable())
	}
	if _, err := (Finder{}).Show(t.Context(), "tol"); !strings.Contains(fmt.Sprint(err), `did you mean "tool"`) {
		t.Errorf("got %v", err)
	}
}

func TestRelativePathEntriesAreIgnored(t *testing.T) {
	dir, install := onPath(t)
	install("hmz-plugin-planted", describing("planted", ""))
	t.Chdir(dir)
	t.Setenv("PATH", ".::../"+filepath.Base(dir))
	if got, err := (Finder{}).Show(t.Context(), "planted"); err == nil {
		t.Errorf("found %s", got.Path)
	}
}
