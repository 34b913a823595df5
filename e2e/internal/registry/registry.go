// Package registry serves packages on the loopback to real package managers, in
// the formats of npm, PyPI, crates.io, Go's module proxy and Maven.
//
// A package whose name starts with "herb" is made up when it is asked for, at
// version 1.0.0. Its library holds its name, and its program prints "NAME ran".
package registry

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

const version = "1.0.0"

// Sources are the installed packages that are served beside the made-up ones.
type Sources struct {
	Tools        string // the .tools folder, for the packages of npm in it
	SitePackages string // Python's folder, with virtualenv in it
	Maven        string // a Maven repository
}

// A Server is a registry. Its formats are under /npm, /pypi, /cargo, /go and /maven.
type Server struct {
	URL string

	sources Sources
	mu      sync.Mutex
	fetched []string
	token   string
}

// Start starts a registry that lasts as long as the test.
func Start(t testing.TB, sources Sources) *Server {
	s := &Server{sources: sources}
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) ([]byte, error){
		"GET /npm/{name}":                     s.npmIndex,
		"GET /npm/{name}/{version}":           s.npmVersion,
		"GET /npm/{name}/-/{file}":            s.npmTarball,
		"GET /pypi/{name}/{$}":                s.pythonIndex,
		"GET /pypi/{name}/{file}":             s.wheel,
		"GET /cargo/config.json":              s.cargoConfig,
		"GET /cargo/he/rb/{name}":             cargoIndex,
		"GET /cargo/crates/{name}":            crate,
		"GET /go/example.test/{name}/{at...}": goModule,
		"GET /maven/{path...}":                s.artifact,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !s.admits(r) {
				w.Header().Set("WWW-Authenticate", "Basic")
				http.Error(w, "sign in first", http.StatusUnauthorized)
				return
			}
			body, err := answer(r)
			if err != nil {
				http.Error(w, err.Error(), http.StatusNotFound)
				return
			}
			s.mu.Lock()
			s.fetched = append(s.fetched, r.URL.Path)
			s.mu.Unlock()
			w.Header().Set("Cache-Control", "max-age=3600")
			_, _ = w.Write(body) // the client reports a broken download
		})
	}
	server := httptest.NewUnstartedServer(mux)
	s.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return s
}

// Require makes the registry private. A client gives the token as a bearer's, or as a password.
func (s *Server) Require(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
}

func (s *Server) admits(r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, password, _ := r.BasicAuth()
	return s.token == "" || password == s.token || r.Header.Get("Authorization") == "Bearer "+s.token
}

// Fetched returns the paths that were served since the last call.
func (s *Server) Fetched() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	fetched := s.fetched
	s.fetched = nil
	return fetched
}

func madeUp(name string) bool { return strings.HasPrefix(name, "herb") }

// files are the contents of a package, by path. Packing gives the same bytes each
// time, and cannot fail, since it writes to memory.
type files map[string]string

func (f files) zip() []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		file, _ := archive.Create(name)
		_, _ = file.Write([]byte(f[name]))
	}
	_ = archive.Close()
	return packed.Bytes()
}

func (f files) tarball(folder string) []byte {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		_ = archive.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: 0o755, Size: int64(len(f[name]))})
		_, _ = archive.Write([]byte(f[name]))
	}
	_ = archive.Close()
	_ = compressed.Close()
	return packed.Bytes()
}
