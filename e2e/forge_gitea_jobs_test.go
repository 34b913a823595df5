package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// A giteaRunner plays a runner of Gitea Actions. It runs nothing, and only reports.
type giteaRunner struct {
	g           *gitea
	UUID, Token string
}

func (r *giteaRunner) call(method string, request forgeArgs, result any) {
	r.g.t.Helper()
	body, _ := json.Marshal(request)
	post, _ := http.NewRequest(http.MethodPost, r.g.URL+"/api/actions/runner.v1.RunnerService/"+method, bytes.NewReader(body))
	post.Header = http.Header{"Content-Type": {"application/json"}, "X-Runner-Uuid": {r.UUID}, "X-Runner-Token": {r.Token}}
	answer, err := http.DefaultClient.Do(post)
	if err != nil {
		r.g.t.Fatal(err)
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK || json.Unmarshal(text, &result) != nil {
		r.g.t.Fatalf("%s: %s %s", method, answer.Status, text)
	}
}

// failNextJob takes a job, logs its name, and fails it.
func (r *giteaRunner) failNextJob() {
	var fetched struct {
		Task struct {
			ID      string
			Context struct{ Job string }
		}
	}
	r.g.await("a job", func() bool {
		r.call("FetchTask", forgeArgs{}, &fetched)
		return fetched.Task.ID != ""
	})
	rows := []forgeArgs{{"time": "2026-01-01T00:00:00Z", "content": "FAIL in " + fetched.Task.Context.Job}}
	r.call("UpdateLog", forgeArgs{"taskId": fetched.Task.ID, "rows": rows, "noMore": true}, nil)
	r.call("UpdateTask", forgeArgs{"state": forgeArgs{"id": fetched.Task.ID, "result": "RESULT_FAILURE", "stoppedAt": "2026-01-01T00:00:01Z"}}, nil)
}

func TestGiteaGivesTheLogOfEachFailedJob(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	p := rig.New(t)
	g.host(p)
	p.Write(".gitea/workflows/ci.yml", `
name: CI
on: push
jobs:
  lint: {runs-on: pretend, steps: [{run: "false"}]}
  test: {runs-on: pretend, steps: [{run: "false"}]}
`)
	g.git(p, "add", "--all")
	g.git(p, "commit", "--quiet", "--message", "Add CI")
	g.git(p, "push", "--quiet", "origin", "HEAD:refs/heads/hmz/a")
	a := giteaAsker(t, g, g.Writer)
	a.one("open_pull", forgeArgs{"proposal": forgeArgs{"branch": "hmz/a", "base": "main", "title": "Add CI"}})

	var ticket struct{ Token string }
	g.api(g.Writer, "POST", g.repo("/actions/runners/registration-token"), nil, &ticket)
	runner := &giteaRunner{g: g}
	runner.call("Register", forgeArgs{"name": "pretend", "token": ticket.Token, "labels": []string{"pretend"}}, &struct{ Runner *giteaRunner }{runner})
	runner.failNextJob()
	runner.failNextJob()

	checks := a.one("pull", forgeArgs{"number": 1}).Checks
	a.same("CI / lint (push) failed; CI / test (push) failed", sayChecks(checks))
	for i, job := range []string{"lint", "test"} {
		if log := askForge[string](a, "log", forgeArgs{"check": checks[i]}); !strings.HasSuffix(log, "FAIL in "+job+"\n") {
			t.Errorf("the log of %s is %q", job, log)
		}
	}
}
