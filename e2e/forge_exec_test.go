package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/forgemock"
	"hmz.local/e2e/internal/rig"
)

func TestExecOpensAPullRequestOnGitHubAndGitLab(t *testing.T) {
	t.Parallel()
	for kind, test := range map[string]struct {
		server   *forgemock.Server
		variable string
	}{"github": {forgemock.NewGitHub(t).Server, "GH_ENTERPRISE_TOKEN"}, "gitlab": {forgemock.NewGitLab(t), "GITLAB_TOKEN"}} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p, server := rig.New(t), test.server
			hmz := func(code int, words string, args ...string) string {
				t.Helper()
				r := p.Run(args...)
				output := r.Stdout + r.Stderr
				if code >= 0 && r.Code != code || !strings.Contains(output, words) || strings.Contains(output, forgemock.Token) {
					t.Fatalf("hmz %q: want %d and %q, got %+v", args, code, words, r)
				}
				return output
			}
			git := func(args ...string) string { return p.Wait(p.Exec("git", args...)).Stdout }
			p.Write("turn.star", "def main(ctx):\n    ctx.agents.agent.turn(ctx.task)\n\nflow(main, agents = {\"agent\": agent()})\n")
			pushToMock(t, p, server, "main")
			git("remote", "add", "origin", server.URL+"/"+server.Repo+".git")
			settings := fmt.Sprintf("forges: {%q: {kind: %s}}\n", strings.TrimPrefix(server.URL, "http://"), kind)
			must(t, os.MkdirAll(filepath.Join(p.Home, ".hmz"), 0o700))
			must(t, os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), []byte(settings), 0o600))
			run := []string{"exec", "-f", "./turn.star", "-a", "scripted", "--branch=hmz/greet", "--pr", "Greet RUN<<echo hello >greeting; env | grep -c forge-token >seen>>"}

			// A token for the public server is not offered to this one.
			p.Setenv("GH_TOKEN", "made-up-token-for-github-com")
			hmz(2, "there is no token for 127.0.0.1", run...)
			hmz(-1, "set "+test.variable, "doctor")
			if count := server.Count(""); count > 0 {
				t.Errorf("the server got %d requests", count)
			}

			p.Setenv(test.variable, forgemock.Token)
			if report := hmz(-1, "", "doctor"); strings.Contains(report, "pull request") {
				t.Errorf("the doctor has something to say:\n%s", report)
			}
			server.Fail(forgemock.Fault{To: "POST /api/", Status: 429, Headers: map[string]string{"Retry-After": "1"}})
			hmz(0, server.URL+"/"+server.Repo+"/", run...)
			hmz(0, server.URL+"/"+server.Repo+"/", "epic", "pr")
			pushed := git("--git-dir", server.GitDir(), "show", "hmz/greet:greeting", "hmz/greet:seen")
			if pulls := server.Pulls(); len(pulls) != 1 || !strings.Contains(fmt.Sprint(pulls[0]["title"]), "Greet") || pushed != "hello\n0\n" {
				t.Errorf("the server has %v, and on the branch %q", pulls, pushed)
			}
		})
	}
}
