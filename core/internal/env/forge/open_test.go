package forge

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// A setUp is a user's project, settings and programs. Opening it asks no server, and its hmz-forge is a stand-in.
type setUp struct {
	t              *testing.T
	dir, home, bin string
}

func newSetUp(t *testing.T, origin string) *setUp {
	s := &setUp{t, t.TempDir(), t.TempDir(), t.TempDir()}
	t.Setenv("HUMANIZE_HOME", s.home)
	git, err := exec.LookPath("git")
	s.check(err)
	s.check(os.Symlink(git, filepath.Join(s.bin, "git")))
	s.program(ProgramName, "exit 1")
	s.git("init", "--quiet", "--template=", "--initial-branch=main")
	s.git("config", "remote.origin.url", origin)
	return s
}

func (s *setUp) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *setUp) environ() []string {
	return []string{"PATH=" + s.bin, "HOME=" + s.home, "GIT_CONFIG_NOSYSTEM=1"}
}

func (s *setUp) git(args ...string) {
	s.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = s.dir, s.environ()
	s.check(cmd.Run())
}

func (s *setUp) program(name, script string) {
	s.check(os.WriteFile(filepath.Join(s.bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

func (s *setUp) load(forges string) (*settings.Settings, error) {
	s.check(os.WriteFile(filepath.Join(s.home, "settings.yaml"), []byte("forges: {"+forges+"}"), 0o600))
	return settings.Load()
}

func (s *setUp) open(forges, variables string) (*Forge, error) {
	user, err := s.load(forges)
	if err != nil {
		return nil, err
	}
	return Open(s.t.Context(), s.dir, user, append(s.environ(), strings.Fields(variables)...))
}

func TestRemotesInAllTheirSpellings(t *testing.T) {
	s := newSetUp(t, "none")
	user, err := s.load(`git.example: {kind: forgejo}, "web.example:3000": {kind: gitea}, "ssh.example:2222": {kind: gitlab},
		sub.example: {kind: gitea, url: "https://sub.example/git/"}, work: {kind: github, url: "https://github.com"}, "[::1]:3000": {kind: gitea}`)
	s.check(err)
	const same = "the remote's own"
	for remote, want := range map[string][3]string{
		"https://github.com/o/r":                    {"github https://github.com", "o/r", "https://github.com/o/r.git"},
		"https://me:canary@GitHub.com:443/o/r.git/": {"github https://github.com", "o/r", "https://github.com/o/r.git"},
		"http://www.github.com/o/.r":                {"github https://github.com", "o/.r", "https://github.com/o/.r.git"},
		"git://github.com/o/r.git":                  {"github https://github.com", "o/r", "https://github.com/o/r.git"},
		"git@github.com:o/r.git":                    {"github https://github.com", "o/r", same},
		"github.com:/o/r":                           {"github https://github.com", "o/r", same},
		"ssh://git@ssh.github.com:443/o/r":          {"github https://github.com", "o/r", same},
		"git+ssh://git:canary@codeberg.org/o/r":     {"gitea https://codeberg.org", "o/r", "ssh://git@codeberg.org/o/r"},
		"git@gitlab.com:a/b/c.git":                  {"gitlab https://gitlab.com", "a/b/c", same},
		"work:o/r":                                  {"github https://github.com", "o/r", same},
		"ssh://git@git.example:2222/o/r":            {"gitea https://git.example", "o/r", same},
		"git@web.example:o/r":                       {"gitea https://web.example:3000", "o/r", same},
		"ssh://git@ssh.example:2222/o/r":            {"gitlab https://ssh.example", "o/r", same},
		"https://sub.example/git/o/r":               {"gitea https://sub.example/git", "o/r", "https://sub.example/git/o/r.git"},
		"git@sub.example:git/r":                     {"gitea https://sub.example/git", "git/r", same},
		"http://[::1]:3000/o/r":                     {"gitea http://[::1]:3000", "o/r", "http://[::1]:3000/o/r.git"},
		"git@[::1]:o/r":                             {"gitea https://[::1]:3000", "o/r", same},
	} {
		address, err := parseRemote(remote)
		s.check(err)
		at, err := locate(address, user.Forges)
		s.check(err)
		want[2] = strings.Replace(want[2], same, remote, 1)
		if got := [3]string{at.kind() + " " + at.web.String(), at.repository, at.gitURL}; got != want {
			t.Errorf("%s: got %q, want %q", remote, got, want)
		}
	}
	for remote, want := range map[string]string{
		"/srv/git/o/r": "not that of a repository", "../o:x/r": "not that of a repository", "file:///o/r": "not that of a repository",
		"ext::sh -c o/r": "not that of a repository", "-oProxyCommand=x:o/r": "not that of a repository",
		"https://me:canary@github.com/o": "not that of a repository", "https://github.com/o/../r": "not that of a repository",
		"https://github.com/o/r%3Fx": "not that of a repository", "https://github.com/o/r?token=canary": "not that of a repository",
		"https://github.com/o/r/tree": "not OWNER/NAME", "https://github.com:8443/o/r": "is not known",
		"https://github.com.example/o/r": "is not known", "https://github.com@other.example/o/r": "is not known",
		"https://web.example/o/r": "is not known", "http://me:canary@git.example/o/r": "plain http",
	} {
		address, err := parseRemote(remote)
		if err == nil {
			_, err = locate(address, user.Forges)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v, want %q", remote, err, want)
		}
	}
}

func FuzzRemote(f *testing.F) {
	for _, seed := range []string{"https://a:b@github.com/o/r.git", "git@github.com:o/r", "ssh://a:b@gitlab.com:22/a/b/c", "a:b@github.com:o/r", "[::1]:o/r", "http://gitea.com/o/%2e%2e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := parseRemote(text)
		if err != nil {
			return
		}
		at, err := locate(address, nil)
		if err != nil {
			return
		}
		again, err := parseRemote(at.gitURL)
		if _, isPublic := publicForges[at.host()]; err != nil || !isPublic || again.path != at.repository || strings.HasPrefix(at.gitURL, "-") {
			t.Fatalf("%q gave %+v, and then %+v, %v", text, at, again, err)
		}
		if parsed, err := url.Parse(at.gitURL); err == nil {
			if _, hasPassword := parsed.User.Password(); hasPassword || again.scheme != "ssh" && parsed.Host != at.host() {
				t.Fatalf("%q gave %q", text, at.gitURL)
			}
		}
	})
}

func TestATokenGoesOnlyToTheServerThatItIsFor(t *testing.T) {
	s := newSetUp(t, "none")
	// Like the real gh, it would give an enterprise variable for any host.
	s.program("gh", `[ -n "$GH_ENTERPRISE_TOKEN" ] && echo leaked && exit; [ "$*" = "auth token --hostname signed.example" ] && echo from-gh`)
	s.check(secret.Set("stored", "from-store"))
	const none = "there is no token for"
	for _, test := range []struct{ host, forges, variables, want string }{
		{"github.com", "", "GITHUB_TOKEN=b GH_TOKEN=a", "a"},
		{"github.com", "own.example: {kind: github}", "GITHUB_TOKEN=b", "b"},
		{"github.com", "", "GH_ENTERPRISE_TOKEN=a GH_HOST=github.com GITEA_TOKEN=b", none},
		{"github.com", "", "GITHUB_TOKEN=a GITHUB_SERVER_URL=https://own.example", none},
		{"own.example", "own.example: {kind: github}", "GH_TOKEN=a", "GH_TOKEN may be meant for another server"},
		{"own.example", "own.example: {kind: github}", "GITHUB_TOKEN=a GITHUB_SERVER_URL=https://own.example", "a"},
		{"own.example", "own.example: {kind: github}", "GH_TOKEN=a GH_ENTERPRISE_TOKEN=b", "b"},
		{"own.example", "own.example: {kind: github}", "GH_ENTERPRISE_TOKEN=b GH_HOST=other.example", none},
		{"signed.example", "signed.example: {kind: github}", "", "from-gh"},
		{"gitea.com", "", "GITEA_TOKEN=a", "a"},
		{"codeberg.org", "", "GITEA_TOKEN=a", none},
		{"codeberg.org", "", "GITEA_TOKEN=a FORGEJO_TOKEN=b", "b"},
		{"gitea.com", "own.example: {kind: gitea}", "GITEA_TOKEN=a", none},
		{"own.example", "own.example: {kind: forgejo}", "GITEA_TOKEN=a", "a"},
		{"own.example", "own.example: {kind: gitea}, other.example: {kind: gitea}", "GITEA_TOKEN=a", none},
		{"own.example", "own.example: {kind: gitea}, other.example: {kind: gitea, token: {secret: stored}}", "GITEA_TOKEN=a", "a"},
		{"gitlab.com", "", "GITLAB_TOKEN=a", "a"},
		{"gitlab.com", "", "GITLAB_TOKEN=a GITLAB_HOST=own.example", none},
		{"gitlab.com", "gitlab.com: {kind: gitlab, token: {secret: stored}}", "GITLAB_TOKEN=a", "from-store"},
		{"gitlab.com", `gitlab.com: {kind: gitlab, token: "${MINE}"}`, "GITLAB_TOKEN=a", "MINE is not set"},
		{"gitlab.com", `gitlab.com: {kind: gitlab, token: "${MINE}"}`, "GITLAB_TOKEN=a MINE=", "the token is empty"},
		{"gitlab.com", "", "GITLAB_TOKEN=caf\u00e9", "copy it again"},
	} {
		s.git("config", "remote.origin.url", "git@"+test.host+":o/r")
		server, err := s.open(test.forges, test.variables)
		isRefusal := strings.Contains(test.want, " ")
		if err == nil && server.Token != test.want || err != nil && (!isRefusal || !strings.Contains(err.Error(), test.want) || failure.KindOf(err) != failure.Refused) {
			t.Errorf("%+v: got %+v, %v", test, server, err)
		}
	}
}

func TestFaultsInTheSettingsOfForges(t *testing.T) {
	s := newSetUp(t, "none")
	for forges, want := range map[string]string{
		`a.example: {}`:                                                 "give a kind",
		`a.example: {kind: gitea, tokn: x}`:                             "token",
		`"https://me:canary@a.example": {kind: gitea}`:                  "HOST or HOST:PORT",
		`A.example: {kind: gitea}`:                                      "lower case",
		`a.example: {kind: gitea, token: canary}`:                       "never written in the settings",
		`a.example: {kind: gitea, token: {passthrough: true}}`:          "{secret: NAME}",
		`a.example: {kind: gitea, url: "http://a.example"}`:             "plain http",
		`a.example: {kind: gitea, url: a.example}`:                      "must begin with https://",
		`a.example: {kind: gitea, url: "https://me:canary@a.example/"}`: "no user",
	} {
		_, err := s.load(forges)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "settings.yaml:1") || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v, want %q", forges, err, want)
		}
	}
}

func TestTheRemoteIsTheUpstreamElseOrigin(t *testing.T) {
	s := newSetUp(t, "hub:o/origin")
	s.git("config", "url.https://github.com/.insteadOf", "hub:")
	s.git("remote", "add", "other", "hub:o/other")
	for upstream, want := range map[string]string{"other": "other", ".": "origin", "https://other.example/o/r": "origin"} {
		s.git("config", "branch.main.remote", upstream)
		server, err := s.open("", "GH_TOKEN=a GIT_DIR=/nowhere")
		s.check(err)
		if server.Remote != want || server.GitURL != "https://github.com/o/"+want+".git" {
			t.Errorf("following %s gave %+v", upstream, server)
		}
	}
	s.git("remote", "remove", "origin")
	s.git("config", "branch.main.remote", ".")
	if _, err := s.open("", "GH_TOKEN=a"); !errors.Is(err, ErrNoForge) || !strings.Contains(err.Error(), "git remote add origin") {
		t.Errorf("with no origin, got %v", err)
	}
}

func TestNoProgramIsTakenFromTheProject(t *testing.T) {
	s := newSetUp(t, "git@github.com:o/r")
	s.program("gh", "echo planted")
	for _, name := range []string{"gh", ProgramName} {
		s.check(os.Rename(filepath.Join(s.bin, name), filepath.Join(s.dir, name)))
	}
	path := "PATH=.:" + s.dir + ":" + s.bin
	if _, err := s.open("", path); failure.KindOf(err) != failure.Refused {
		t.Errorf("looking for gh gave %v", err)
	}
	if _, err := s.open("", path+" GH_TOKEN=a"); failure.KindOf(err) != failure.Missing || !strings.Contains(err.Error(), "hmz update") {
		t.Errorf("looking for hmz-forge gave %v", err)
	}
}

func TestEveryTokenVariableIsWithheld(t *testing.T) {
	s := newSetUp(t, "git@github.com:o/r")
	const forges = `other.example: {kind: gitea, token: "${HARMLESS}"}`
	server, err := s.open(forges, "GH_TOKEN=a")
	s.check(err)
	user, err := s.load(forges)
	s.check(err)
	var environ []string
	for _, name := range server.TokenVariables {
		environ = append(environ, name+"=plain")
	}
	scopes, err := scope.New(scope.NewProcess(environ), user.Scopes, nil)
	s.check(err)
	if !slices.Contains(server.TokenVariables, "HARMLESS") || len(scopes.Inherited.Passed) > 0 {
		t.Errorf("of %q, agents would get %v", server.TokenVariables, scopes.Inherited.Passed)
	}
}

func TestTheProgramGetsTheTokenOnItsInputAlone(t *testing.T) {
	s := newSetUp(t, "http://127.0.0.1:1/o/r")
	const forges = `"127.0.0.1:1": {kind: gitea}`
	s.program(ProgramName, `read -r request; echo x >>"$0.calls"
		case "$* $(export)" in *canary*) exit 3 ;; esac
		case $request in
		*'"method":"about"'*) echo "panic: $request" >&2; exit 2 ;;
		*'"token":"canary"'*) echo '{"error": {"kind": "throttled", "message": "later", "reset_at": "2999-01-01T00:00:00Z"}}' ;;
		esac`)
	server, err := s.open(forges, "GITEA_TOKEN=canary")
	s.check(err)
	if _, err := server.About(t.Context()); err == nil || !strings.Contains(err.Error(), "status 2") || strings.Contains(err.Error(), "canary") {
		t.Errorf("a crash gave %v", err)
	}
	for range 2 {
		if _, err := server.Issue(t.Context(), 1); failure.KindOf(err) != failure.Throttled {
			t.Errorf("a rate limit gave %v", err)
		}
	}
	if calls, _ := os.ReadFile(filepath.Join(s.bin, ProgramName+".calls")); string(calls) != "x\nx\n" {
		t.Errorf("the server was asked while it limits requests: %q", calls)
	}
}
