package update

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyWhatIsInstalledIsReplaced(t *testing.T) {
	want := files{"bin/hmz-plugin-newer": adapterOf("3.0.0"), "bin/hmz-plugin-linked": "->hmz-plugin-own", "bin/hmz-plugin-own": "mine",
		"bin/hmz-linux-arm64": "old", "share/man/man1/hmz.1": "old"}
	here := installed(t, want)
	must(t, os.MkdirAll(filepath.Join(here.dir(), stageFolder, "hmz"), 0o700)) // as a killed update leaves it
	release := files{"bin/hmz": hmzOf("1.1.0"), "bin/hmz-plugin-a": adapterOf("0.2.0"), "share/man/man1/hmz.1": "new"}
	maps.Copy(want, release)
	maps.Copy(release, files{"bin/hmz-plugin-newer": adapterOf("2.0.0"), "bin/hmz-plugin-linked": "x", "bin/hmz-plugin-unwanted": "x", "bin/hmz-plugin-own": "->hmz", "README": "x"})

	dir, archive := filepath.Join(t.TempDir(), "a #1%"), release.packed(t)
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "hmz.tar.gz"), archive, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "feed.json"), []byte("\ufeff"+feedText("v1.1.0", "hmz.tar.gz", archive)+"\r\n"), 0o600))
	result, err := here.from(t, filepath.Join(dir, "feed.json"))
	must(t, err)
	if got := here.files(t); !maps.Equal(got, want) || !slices.Equal(result.Adapters, []string{"a"}) || len(result.Notes) != 3 {
		t.Errorf("got %q and %q", got, result)
	}
	if info, err := os.Stat(here.Path); err != nil || info.Mode().Perm() != 0o750 {
		t.Errorf("hmz lost its mode: %v, %v", info, err)
	}
}

func TestAFailedUpdateChangesNothing(t *testing.T) {
	good := files{"bin/hmz": hmzOf("1.1.0"), "bin/hmz-plugin-a": adapterOf("0.2.0")}
	archive := good.packed(t)
	with := func(name, text string) []byte {
		changed := maps.Clone(good)
		changed[name] = text
		return changed.packed(t)
	}
	for want, row := range map[string]struct {
		archive []byte
		feed    string
		serve   http.HandlerFunc
		have    files
	}{
		"damaged or changed": {feed: feedText("1.1.0", "hmz.tar.gz", with("x", "x"))},
		"broke off": {serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(archive)))
			_, _ = w.Write(archive[:len(archive)/2])
		}},
		"answered 404":                  {serve: http.NotFound},
		"too many redirects":            {serve: http.RedirectHandler("hmz.tar.gz", http.StatusFound).ServeHTTP},
		`"ftp" is not https`:            {serve: http.RedirectHandler("ftp://127.0.0.1/x", http.StatusFound).ServeHTTP},
		"may not name a file":           {feed: feedText("1.1.0", "file://"+t.TempDir()+"/hmz.tar.gz", archive)},
		"archive is over the limit":     {archive: make([]byte, 1<<20+1)},
		"cannot unpack":                 {archive: make([]byte, 1<<20)},
		"holds more than the limit":     {archive: with("filler", strings.Repeat("0", 2<<20))},
		"leads out":                     {archive: with("../../x", "x")},
		"no bin/hmz":                    {archive: with("bin/hmz", "->hmz-plugin-a")},
		"hmz does not work here":        {archive: with("bin/hmz", "not a program")},
		"adapter a does not work here":  {archive: with("bin/hmz-plugin-a", "#!/bin/sh\nexit 1")},
		"the feed promised 1.1.0":       {archive: with("bin/hmz", hmzOf("0.9.0"))},
		"which 1.1.0 does not replace":  {have: files{"bin/hmz": hmzOf("1.2.0")}},
		"no archive for":                {feed: `{"version":"1.1.0"}`},
		"no SHA-256":                    {feed: fmt.Sprintf(`{"version":"1.1.0","archives":{%q:{"url":"hmz.tar.gz"}}}`, platform)},
		"not the JSON":                  {feed: "<html>"},
		`its version is "latest"`:       {feed: `{"version":"latest"}`},
		"it is over the limit of 1 MiB": {feed: strings.Repeat(" ", feedLimit+1)},
		"apt upgrade":                   {have: files{"share/hmz/installed-by": "APT\r\n"}},
		"dnf upgrade":                   {have: files{"share/hmz/installed-by": "dnf"}},
		"installed by pacman":           {have: files{"share/hmz/installed-by": "pacman"}},
	} {
		t.Run(want, func(t *testing.T) {
			if row.archive == nil {
				row.archive = archive
			}
			here, site := installed(t, row.have), publish(t, "1.1.0", row.archive)
			if row.feed != "" {
				site.feed = row.feed
			}
			if row.serve != nil {
				site.archive = row.serve
			}
			before := here.files(t)
			if _, err := here.from(t, site.url); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "canary") {
				t.Errorf("got %v", err)
			}
			if after := here.files(t); !maps.Equal(before, after) {
				t.Errorf("it left %q", after)
			}
		})
	}
}

func TestOneUpdateAtATime(t *testing.T) {
	here := installed(t, nil)
	other, err := os.Open(here.dir())
	must(t, err)
	defer other.Close()
	must(t, syscall.Flock(int(other.Fd()), syscall.LOCK_EX))
	if _, err := here.Install(t.Context(), Release{}); !strings.Contains(fmt.Sprint(err), "another update") {
		t.Errorf("got %v", err)
	}
}

func TestASwapThatFailsIsUndone(t *testing.T) {
	here := installed(t, nil)
	before, staged := here.files(t), filepath.Join(t.TempDir(), "new")
	must(t, os.WriteFile(staged, []byte("new"), 0o600))
	err := swap([]change{{staged, here.Path + "-plugin-a"}, {staged + "-is-missing", here.Path}})
	if after := here.files(t); err == nil || !maps.Equal(before, after) {
		t.Errorf("got %v and %q", err, after)
	}
}

func TestOtherInstallersAreLeftTheirOwn(t *testing.T) {
	root := t.TempDir()
	for want, here := range map[string]Installation{
		"brew upgrade": {root + "/Cellar/hmz/1.0.0/bin/hmz", "1.0.0"},
		"Nix":          {"/nix/store/made-up-hmz/bin/hmz", "1.0.0"},
		"make install": {root + "/bin/hmz", "dev"},
		"from source":  {root + "/bin/hmz", "0.0.0-dev"},
	} {
		if err := here.Updatable(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", here.Path, err)
		}
	}
}
