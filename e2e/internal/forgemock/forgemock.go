// Package forgemock stands in for GitHub and GitLab on the loopback. It is written from their REST
// documentation, and has one real git repository behind it.
package forgemock

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"hmz.local/sdk/plugin/sandbox"
)

// Token is the one token that a server accepts. It belongs to User, who may write.
const (
	Token = "made-up-forge-token-4711"
	User  = "octo"
)

// pageSize is small, whatever a client asks for, so that every list has pages.
const pageSize = 2

// An Object is a JSON object, as the documentation gives it.
type Object = map[string]any

// A Fault is an answer that a server gives once, in place of the right one.
type Fault struct {
	To      string // a part of "METHOD PATH"
	Status  int
	Headers map[string]string
	Message string
}

// A Server has one repository.
type Server struct {
	URL  string // as http://127.0.0.1:PORT
	Repo string // as owner/name

	t      testing.TB
	root   string // holds the bare repository
	routes *http.ServeMux

	mu       sync.Mutex // guards the rest, and is held while a route answers
	faults   []Fault
	requests []string
	pulls    []Object
}

func start(t testing.TB, repo string) *Server {
	s := &Server{Repo: repo, t: t, root: sandbox.TempDir(t), routes: http.NewServeMux()}
	git, err := exec.LookPath("git")
	if err == nil {
		err = s.git("init", "--quiet", "--bare", "--initial-branch=main").Run()
	}
	if err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Dir: s.root, Env: []string{
		"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + User, "GIT_CONFIG_NOSYSTEM=1", "HOME=" + s.root,
	}}
	s.routes.HandleFunc("/"+repo+".git/", func(w http.ResponseWriter, r *http.Request) {
		// CGI needs to know a body's length, and git sends a large one in chunks.
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(string(body))), int64(len(body)), nil
		r.URL.Path = "/bare" + strings.TrimPrefix(r.URL.Path, "/"+repo+".git")
		backend.ServeHTTP(w, r)
	})
	s.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "Not Found") })
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	line := r.Method + " " + r.URL.Path
	s.requests = append(s.requests, line)
	if at := slices.IndexFunc(s.faults, func(f Fault) bool { return strings.Contains(line, f.To) }); at >= 0 {
		for name, value := range s.faults[at].Headers {
			w.Header().Set(name, value)
		}
		refuse(w, s.faults[at].Status, s.faults[at].Message)
		s.faults = slices.Delete(s.faults, at, at+1)
		return
	}
	// git signs in with a password, and the API with a bearer token.
	signedIn := r.Header.Get("Authorization") == "Bearer "+Token
	if strings.Contains(r.URL.Path, ".git/") {
		_, password, _ := r.BasicAuth()
		signedIn = password == Token
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
	}
	if !signedIn {
		refuse(w, http.StatusUnauthorized, "Bad credentials")
		return
	}
	s.routes.ServeHTTP(w, r)
}

// Fail queues faults.
func (s *Server) Fail(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, faults...)
}

// Count returns how many requests had a text in their "METHOD PATH".
func (s *Server) Count(text string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range s.requests {
		if strings.Contains(line, text) {
			count++
		}
	}
	return count
}

// Pulls returns the pull requests or merge requests, oldest first.
func (s *Server) Pulls() []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pulls)
}

// AddPull adds a pull request as it is. Its number must be one more than the last one's.
func (s *Server) AddPull(pull Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulls = append(s.pulls, pull)
}

// GitDir returns the bare repository.
func (s *Server) GitDir() string { return filepath.Join(s.root, "bare") }

// Tip returns the commit of a branch, or "".
func (s *Server) Tip(branch string) string {
	printed, _ := s.git("rev-parse", "--verify", "--quiet", "refs/heads/"+branch).Output()
	return strings.TrimSpace(string(printed))
}

func (s *Server) git(args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Env = []string{"GIT_DIR=" + s.GitDir(), "GIT_CONFIG_NOSYSTEM=1", "HOME=" + s.root}
	return cmd
}

// withPull gives a route the pull request that its {number} names.
func (s *Server) withPull(route func(w http.ResponseWriter, r *http.Request, pull Object)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number < 1 || number > len(s.pulls) {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		route(w, r, s.pulls[number-1])
	}
}

func read(r *http.Request) (body Object) {
	_ = json.NewDecoder(r.Body).Decode(&body) // a route finds the fields missing
	return body
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, Object{"message": message})
}

// page returns the page that a request asks for, and sets the headers that lead to the next.
func (s *Server) page(w http.ResponseWriter, r *http.Request, all []Object) []Object {
	query := r.URL.Query()
	number, _ := strconv.Atoi(query.Get("page"))
	number = max(number, 1)
	if number*pageSize < len(all) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL, r.URL.EscapedPath(), query.Encode()))
		w.Header().Set("X-Next-Page", query.Get("page"))
	}
	return append([]Object{}, all[min((number-1)*pageSize, len(all)):min(number*pageSize, len(all))]...)
}
