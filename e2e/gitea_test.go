package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// A gitea is one test's view of a real Gitea: an address, two users and a repository of its own.
//
//	g := startGitea(t)
//	p := rig.New(t)
//	p.Write("README.md", "hello\n")
//	g.host(p) // commits, pushes main, and sets origin, settings.yaml and GITEA_TOKEN
//	g.api(g.Writer, "POST", g.repo("/issues"), map[string]any{"title": "Fix it"}, &issue)
//
// All tests share one server, which starts when the first asks for it.
type gitea struct {
	URL      string    // as http://127.0.0.1:PORT, of a proxy that only this test uses
	Repo     string    // as owner/name; it is public, and empty until host pushes to it
	Writer   giteaUser // owns the repository
	Stranger giteaUser // may only read it

	t         testing.TB
	server    string // the address behind the proxy
	intercept atomic.Pointer[giteaInterceptor]
}

type giteaUser struct{ Name, Token string }

// A giteaInterceptor answers a request in Gitea's place, or passes it on to next.
type giteaInterceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

const giteaPassword = "a-made-up-password"

var (
	giteaAdmin = giteaUser{Name: "keeper"}
	giteaNames atomic.Int64 // makes the names of users unique
	giteaOnce  struct {
		sync.Once
		url      string
		err      error
		lifeline io.Closer // held for as long as the tests run
	}
)

func startGitea(t testing.TB) *gitea {
	t.Helper()
	program := sandbox.Program(t, "gitea")
	giteaOnce.Do(func() { giteaOnce.url, giteaOnce.lifeline, giteaOnce.err = launchGitea(program) })
	if giteaOnce.err != nil {
		t.Fatal("starting Gitea:", giteaOnce.err)
	}
	g := &gitea{t: t, server: giteaOnce.url}
	g.URL = g.startProxy()
	g.Writer = g.addUser("writer")
	g.Stranger = g.addUser("stranger")
	g.Repo = g.Writer.Name + "/project"
	g.api(g.Writer, "POST", "/user/repos", map[string]any{"name": "project", "default_branch": "main"}, nil)
	return g
}

func (g *gitea) startProxy() string {
	target, _ := url.Parse(g.server)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := g.intercept.Load(); intercept != nil && *intercept != nil {
			(*intercept)(w, r, proxy)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	g.t.Cleanup(front.Close)
	return front.URL
}

// setInterceptor sends every later request to g.URL through intercept; nil ends that. It does not affect api or call.
func (g *gitea) setInterceptor(intercept giteaInterceptor) { g.intercept.Store(&intercept) }

// addUser makes a user whose name begins with prefix, and a token named "test" that has every scope.
func (g *gitea) addUser(prefix string) giteaUser {
	g.t.Helper()
	user := giteaUser{Name: fmt.Sprintf("%s%d", prefix, giteaNames.Add(1))}
	g.api(giteaAdmin, "POST", "/admin/users", map[string]any{
		"username": user.Name, "email": user.Name + "@example.com", "password": giteaPassword, "must_change_password": false,
	}, nil)
	var token struct{ Sha1 string }
	g.api(user, "POST", "/users/"+user.Name+"/tokens", map[string]any{"name": "test", "scopes": []string{"all"}}, &token)
	user.Token = token.Sha1
	return user
}

// revoke deletes a user's token. Calls of api go on working, since they sign in with the password.
func (g *gitea) revoke(user giteaUser) {
	g.t.Helper()
	g.api(user, "DELETE", "/users/"+user.Name+"/tokens/test", nil, nil)
}

// repo returns the API's path of something in the repository, such as "/pulls?state=all".
func (g *gitea) repo(path string) string { return "/repos/" + g.Repo + path }

// host commits all of a project's files, pushes them as main, and sets the project up as the writer would:
// origin, an entry that it appends to settings.yaml, and the token in GITEA_TOKEN.
func (g *gitea) host(p *rig.Project) {
	g.t.Helper()
	g.git(p, "config", "user.name", "A Writer")
	g.git(p, "config", "user.email", g.Writer.Name+"@example.com")
	g.git(p, "add", "--all")
	g.git(p, "commit", "--quiet", "--allow-empty", "--message", "Begin")
	g.git(p, "remote", "add", "origin", g.URL+"/"+g.Repo+".git")
	g.git(p, "push", "--quiet", "--set-upstream", "origin", "HEAD:main")
	g.await("the first push", func() bool {
		status, _ := g.call(g.Writer, "GET", g.repo("/branches/main"), nil)
		return status == http.StatusOK
	})

	home := p.Getenv("HUMANIZE_HOME")
	if home == "" {
		home = filepath.Join(p.Home, ".hmz")
	}
	path := filepath.Join(home, "settings.yaml")
	settings, _ := os.ReadFile(path) // there may be none yet
	settings = fmt.Appendf(settings, "forges:\n  %q: {kind: gitea, url: %q}\n", strings.TrimPrefix(g.URL, "http://"), g.URL)
	if err := os.MkdirAll(home, 0o700); err != nil {
		g.t.Fatal(err)
	}
	if err := os.WriteFile(path, settings, 0o600); err != nil {
		g.t.Fatal(err)
	}
	p.Setenv("GITEA_TOKEN", g.Writer.Token)
}

// git runs git in a project, signed in to Gitea as the writer, and returns its output less the last newline.
func (g *gitea) git(p *rig.Project, args ...string) string {
	g.t.Helper()
	signedIn := &http.Request{Header: http.Header{}}
	signedIn.SetBasicAuth(g.Writer.Name, giteaPassword)
	cmd := p.Exec("git", args...)
	cmd.Env = append(cmd.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: "+signedIn.Header.Get("Authorization"))
	result := p.Wait(cmd)
	if result.Code != 0 {
		g.t.Fatalf("git %s: %s", strings.Join(args, " "), result.Stderr)
	}
	return strings.TrimSuffix(result.Stdout, "\n")
}

// api makes a call that must succeed, and decodes the answer into result unless that is nil.
func (g *gitea) api(as giteaUser, method, path string, body, result any) {
	g.t.Helper()
	status, answer := g.call(as, method, path, body)
	if status/100 != 2 {
		g.t.Fatalf("%s %s as %s: %d %s", method, path, as.Name, status, answer)
	}
	if result == nil {
		return
	}
	if err := json.Unmarshal(answer, result); err != nil {
		g.t.Fatalf("%s %s: %v in %s", method, path, err, answer)
	}
}

// call sends body, if it is not nil, as JSON to a path under /api/v1, and returns the status and the answer.
func (g *gitea) call(as giteaUser, method, path string, body any) (int, []byte) {
	g.t.Helper()
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			g.t.Fatal(err)
		}
	}
	request, err := http.NewRequest(method, g.server+"/api/v1"+path, &content)
	if err != nil {
		g.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(as.Name, giteaPassword)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		g.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		g.t.Fatal(err)
	}
	return response.StatusCode, answer
}

// await waits for something that Gitea does in the background, such as moving a pull request's head after a push.
func (g *gitea) await(what string, done func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.t.Fatal("gave up waiting for", what)
		}
	}
}

// giteaSettings turn off all that would reach another host: the check for updates, avatars, mail and mirrors.
const giteaSettings = `WORK_PATH = %[1]s
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
PUBLIC_URL_DETECTION = auto
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[mailer]
ENABLED = false
[mirror]
ENABLED = false
[oauth2]
ENABLED = false
[packages]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
`

// giteaScript runs Gitea until its input closes, which happens however the tests end, and then removes the folder.
const giteaScript = `./gitea web & read -r _; kill -9 $!; wait; rm -rf "$PWD"`

// launchGitea starts the server, and returns its address and the pipe that keeps it running.
func launchGitea(program string) (address string, lifeline io.Closer, err error) {
	dir, port, err := installGitea(program)
	if err != nil {
		return "", nil, err
	}
	log, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return "", nil, err
	}
	defer log.Close()
	server := giteaCommand(dir, "/bin/sh", "-c", giteaScript)
	server.Stdout, server.Stderr = log, log
	if lifeline, err = server.StdinPipe(); err != nil {
		return "", nil, err
	}
	if err := server.Start(); err != nil {
		return "", nil, err
	}

	address = fmt.Sprintf("http://127.0.0.1:%d", port)
	if err := awaitGitea(address); err != nil {
		output, _ := os.ReadFile(log.Name())
		return "", lifeline, fmt.Errorf("%w\n%s", err, output)
	}
	admin := giteaCommand(dir, "./gitea", "admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", giteaAdmin.Name, "--password", giteaPassword, "--email", giteaAdmin.Name+"@example.com")
	if output, err := admin.CombinedOutput(); err != nil {
		return "", lifeline, fmt.Errorf("making the administrator: %w\n%s", err, output)
	}
	return address, lifeline, nil
}

// installGitea makes a folder with the settings and a copy of the program, since another user may be unable to reach the checkout.
func installGitea(program string) (dir string, port int, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", 0, err
	}
	defer listener.Close()
	port = listener.Addr().(*net.TCPAddr).Port
	if dir, err = os.MkdirTemp("/tmp", "gitea"); err != nil {
		return "", 0, err
	}
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, giteaUID, giteaUID); err != nil {
			return "", 0, err
		}
	}
	if output, err := exec.Command("cp", "-L", program, dir).CombinedOutput(); err != nil {
		return "", 0, fmt.Errorf("copying it: %w\n%s", err, output)
	}
	write := giteaCommand(dir, "/bin/sh", "-c", "mkdir -p custom/conf && cat >custom/conf/app.ini")
	write.Stdin = strings.NewReader(fmt.Sprintf(giteaSettings, dir, port))
	return dir, port, write.Run()
}

// giteaUID is the user that Gitea runs as when the tests run as root, which Gitea refuses to be.
const giteaUID = 65534

func giteaCommand(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir, "GITEA_WORK_DIR=" + dir, "USER=gitea"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Ctrl-C leaves the script to clean up
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: giteaUID, Gid: giteaUID}
	}
	return cmd
}

func awaitGitea(address string) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		response, err := http.Get(address + "/api/v1/version")
		if err == nil {
			return response.Body.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}
