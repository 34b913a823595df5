package update

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// files are contents by path. One that begins with "->" is a link.
type files map[string]string

func hmzOf(version string) string { return "#!/bin/sh\necho hmz " + version + "\n" }

func adapterOf(version string) string {
	return "#!/bin/sh\necho '{\"version\":\"" + version + "\"}'\n"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) packed(t *testing.T) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header, text := &tar.Header{Name: "top/" + name, Mode: 0o755, Size: int64(len(f[name]))}, f[name]
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			header.Typeflag, header.Linkname, header.Size, text = tar.TypeSymlink, target, 0, ""
		}
		must(t, entries.WriteHeader(header))
		_, err := entries.Write([]byte(text))
		must(t, err)
	}
	must(t, entries.Close())
	must(t, zipped.Close())
	return packed.Bytes()
}

// installed lays version 1.0.0 out under a new prefix, with more files.
func installed(t *testing.T, more files) Installation {
	t.Setenv("TMPDIR", t.TempDir())
	prefix, all := t.TempDir(), files{"bin/hmz": hmzOf("1.0.0"), "bin/hmz-plugin-a": adapterOf("0.1.0")}
	maps.Copy(all, more)
	for name, text := range all {
		path := filepath.Join(prefix, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o750))
		}
	}
	return Installation{filepath.Join(prefix, "bin/hmz"), "1.0.0"}
}

func (i Installation) files(t *testing.T) files {
	prefix, found := os.DirFS(filepath.Dir(i.dir())), files{}
	must(t, fs.WalkDir(prefix, ".", func(name string, entry fs.DirEntry, err error) error {
		if target, err := fs.ReadLink(prefix, name); err == nil {
			found[name] = "->" + target
		} else if text, err := fs.ReadFile(prefix, name); err == nil || entry.Name() == stageFolder {
			found[name] = string(text)
		}
		return err
	}))
	return found
}

func feedText(version, url string, archive []byte) string {
	return fmt.Sprintf(`{"version":%q,"archives":{%q:{"url":%q,"sha256":"%X"}}}`, version, platform, url, sha256.Sum256(archive))
}

// A site serves one release. A test may change it before the first request.
type site struct {
	url     string
	feed    string
	archive http.HandlerFunc
	asked   atomic.Int32
}

func publish(t *testing.T, version string, archive []byte) *site {
	s := &site{feed: feedText(version, "hmz.tar.gz", archive), archive: func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }}
	routes := http.NewServeMux()
	routes.HandleFunc("/r/hmz.tar.gz", func(w http.ResponseWriter, r *http.Request) { s.archive(w, r) })
	routes.HandleFunc("/r/feed.json", func(w http.ResponseWriter, _ *http.Request) {
		s.asked.Add(1)
		_, _ = fmt.Fprint(w, s.feed)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.url = server.URL + "/r/feed.json?token=canary"
	return s
}

func (i Installation) from(t *testing.T, feed string) (Result, error) {
	release, err := Feed(feed).Latest(t.Context())
	if err != nil {
		return Result{}, err
	}
	return i.install(t.Context(), release, limits{packed: 1 << 20, unpacked: 2 << 20})
}
