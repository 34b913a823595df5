package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/forgemock"
	"hmz.local/e2e/internal/rig"
)

type mockObject = forgemock.Object

func mockAsker(t *testing.T, kind string, server *forgemock.Server) forgeAsker {
	return forgeAsker{t, kind, server.URL, server.Repo, forgemock.Token}
}

func mockUser(name string) mockObject { return mockObject{"login": name} }

func mockDay(day int) string { return fmt.Sprintf("2026-01-%02dT00:00:00Z", day) }

// pushToMock commits a project's files, and puts them on branches of the server.
func pushToMock(t *testing.T, p *rig.Project, server *forgemock.Server, branches ...string) {
	t.Helper()
	script := `git config user.name A && git config user.email a@example.com && git add --all && git commit -q --allow-empty -m Begin &&
		for branch; do git push -q "$0" "HEAD:refs/heads/$branch" || exit; done`
	if result := p.Wait(p.Exec("sh", append([]string{"-c", script, server.GitDir()}, branches...)...)); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
}

func TestGitHubIssues(t *testing.T) {
	t.Parallel()
	hub := forgemock.NewGitHub(t)
	a := mockAsker(t, "github", hub.Server)
	hub.Put("collaborators/keeper/permission", mockObject{"permission": "write", "role_name": "maintain"})
	hub.Put("collaborators/member/permission", mockObject{"permission": "read", "role_name": "triage"})
	issue := func(number int, author string, labels ...string) mockObject {
		issue := mockObject{"number": number, "state": "open", "title": "T", "user": mockUser(author), "author_association": "MEMBER", "created_at": mockDay(1), "updated_at": mockDay(9)}
		var named []mockObject
		for _, name := range labels {
			named = append(named, mockObject{"name": name})
		}
		issue["labels"] = named
		hub.Put(fmt.Sprint("issues/", number), issue)
		return issue
	}
	labelled := func(event, by string, day int) mockObject {
		return mockObject{"event": event, "actor": mockUser(by), "label": mockObject{"name": "hmz"}, "created_at": mockDay(day)}
	}
	pull := issue(2, "keeper", "hmz")
	pull["pull_request"] = mockObject{"url": "x"}
	hub.Put("issues", []mockObject{issue(1, "member", "hmz"), pull, issue(3, "keeper", "other"), issue(4, "gone", "hmz"), issue(5, "keeper", "hmz")})
	hub.Put("issues/1/timeline", []mockObject{labelled("labeled", "member", 2), labelled("unlabeled", "keeper", 3), labelled("labeled", "keeper", 4)})
	hub.Put("issues/4/timeline", []mockObject{labelled("labeled", "member", 2), {"event": "renamed", "created_at": mockDay(6)}})
	hub.Put("edits/1", mockObject{"lastEditedAt": mockDay(5)})
	hub.Put("edits/4", mockObject{"lastEditedAt": nil})

	// GraphQL does not know the last issue, whose last change of any kind must then count as an edit.
	issues := askForge[[]forgeThing](a, "issues", forgeArgs{"text": "hmz"})
	a.same("1 member hmz keeper+ 5; 4 gone hmz member 6; 5 keeper+ hmz 9", sayEach(issues, func(i forgeThing) []any {
		return []any{i.Number, i.Author, sayLabels(i.Labels), i.EditedAt.Day()}
	}))
	a.same("4 1", issues[0].Labels[0].At.Day(), hub.Count("/keeper/permission"))

	hub.Put("issues/1/comments", []mockObject{
		{"id": 1, "user": mockUser("member"), "body": "a", "created_at": mockDay(2)}, {"id": 2, "user": nil, "body": "b", "created_at": mockDay(3)},
	})
	a.same("octo+ c", sayComments([]forgeThing{a.one("add_comment", forgeArgs{"number": 1, "text": "c"})}))
	a.same("member a; b; octo+ c", sayComments(a.one("issue", forgeArgs{"number": 1}).Comments))
	a.fails("issue", forgeArgs{"number": 2}, "not_found", "is a pull request")
	a.fails("issue", forgeArgs{"number": 99}, "not_found", "may see acme/project")

	hub.Fail(forgemock.Fault{To: "/octo/permission", Status: 403, Message: "Must have push access to view collaborator permission."})
	a.same("member a; b; octo c", sayComments(askForge[[]forgeThing](a, "comments", forgeArgs{"number": 1})))
	hub.Fail(forgemock.Fault{To: "/octo/permission", Status: 401})
	a.fails("comments", forgeArgs{"number": 1}, "refused", "A_TOKEN")
}

func TestGitHubPulls(t *testing.T) {
	t.Parallel()
	hub := forgemock.NewGitHub(t)
	a := mockAsker(t, "github", hub.Server)
	pushToMock(t, rig.New(t), hub.Server, "main", "hmz/a")
	branch := forgeArgs{"text": "hmz/a"}
	a.same("<nil>", askForge[*forgeThing](a, "find_pull", branch))
	for i, repository := range []int{forgemock.RepositoryID, 8, 8} { // the others are from a fork of the same owner
		head := mockObject{"ref": "hmz/a", "label": "acme:hmz/a", "repo": mockObject{"id": repository}}
		hub.AddPull(mockObject{"number": i + 1, "state": "closed", "merged_at": mockDay(1), "head": head})
	}
	found := a.one("find_pull", branch)
	a.same("1 merged", found.Number, found.State)

	proposal := forgeArgs{"proposal": forgeArgs{"branch": "hmz/a", "base": "main", "title": "One", "body": "first", "draft": true}}
	a.same("4", a.one("open_pull", proposal).Number)
	a.fails("open_pull", proposal, "conflict", "already exists")
	a.one("edit_pull", forgeArgs{"number": 4, "proposal": forgeArgs{"title": "Two", "body": "second"}})
	found = a.one("find_pull", branch)
	a.same("4 open Two second true main "+hub.Tip("hmz/a"), found.Number, found.State, found.Title, found.Body, found.Draft, found.Base, found.Head)

	run := func(id int, name, status, conclusion, app string) mockObject {
		run := mockObject{"id": id, "name": name, "status": status, "conclusion": conclusion, "app": mockObject{"slug": app}, "output": mockObject{"summary": "what the app says"}}
		hub.Put(fmt.Sprint("check-runs/", id), run)
		return run
	}
	hub.Put("commits/"+found.Head+"/check-runs", []mockObject{
		run(1, "build", "completed", "failure", "github-actions"), run(2, "build", "completed", "success", "github-actions"),
		run(3, "docs", "completed", "cancelled", "github-actions"), run(4, "docs", "queued", "", "github-actions"),
		run(5, "lint", "completed", "timed_out", "linter"), run(6, "mac", "completed", "skipped", "github-actions"),
	})
	hub.Put("commits/"+found.Head+"/statuses", []mockObject{
		{"id": 9, "context": "ci", "state": "error", "description": "it broke"}, {"id": 8, "context": "ci", "state": "pending"}, {"id": 7, "context": "cla", "state": "success"},
	})
	hub.Put("pulls/4/reviews", []mockObject{
		{"id": 1, "user": mockUser("octo"), "state": "CHANGES_REQUESTED", "body": "no", "submitted_at": mockDay(4)},
		{"id": 2, "user": mockUser("octo"), "state": "PENDING", "body": "unsent"},
		{"id": 3, "user": mockUser("stranger"), "state": "APPROVED", "submitted_at": mockDay(5)},
	})
	hub.Put("pulls/4/comments", []mockObject{
		{"id": 1, "pull_request_review_id": 1, "user": mockUser("octo"), "body": "here", "path": "a.go", "line": nil, "original_line": 3, "created_at": mockDay(2)},
		{"id": 2, "pull_request_review_id": 2, "user": mockUser("octo"), "body": "unsent", "created_at": mockDay(2)},
	})
	hub.Put("issues/4/comments", []mockObject{{"id": 1, "user": mockUser("stranger"), "body": "hello", "created_at": mockDay(3)}})
	pull := a.one("pull", forgeArgs{"number": 4})
	a.same("build failed; build passed; ci failed; cla passed; docs pending; lint failed; mac passed", sayChecks(pull.Checks))
	a.same("stranger hello; octo+ changes_requested no; octo+ a.go:3 here; stranger approved", sayComments(pull.Reviews))

	hub.Put("actions/jobs/1/logs", strings.Repeat("a line\n", 100_000)+"FAIL: TestIt\n")
	hub.Put("check-runs/5/annotations", []mockObject{{"path": "a.go", "start_line": 3, "annotation_level": "failure", "message": "unused"}})
	for at, end := range map[int]string{0: "a line\nFAIL: TestIt\n", 1: "what the app says\n", 2: "it broke\n", 5: "what the app says\na.go:3: failure: unused\n"} {
		if log := askForge[string](a, "log", forgeArgs{"check": pull.Checks[at]}); !strings.HasSuffix(log, end) || len(log) > 64<<10 {
			t.Errorf("the log of check %d has %d bytes, and ends in %q", at, len(log), log[max(0, len(log)-100):])
		}
	}
}

func TestGitHubAndGitLabInTrouble(t *testing.T) {
	t.Parallel()
	for kind, server := range map[string]*forgemock.Server{"github": forgemock.NewGitHub(t).Server, "gitlab": forgemock.NewGitLab(t)} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a := mockAsker(t, kind, server)
			spent := func(after time.Duration) forgemock.Fault {
				prefix, status := "X-", http.StatusForbidden
				if kind == "gitlab" {
					prefix, status = "", http.StatusTooManyRequests
				}
				return forgemock.Fault{Status: status, Headers: map[string]string{prefix + "RateLimit-Remaining": "0", prefix + "RateLimit-Reset": fmt.Sprint(time.Now().Add(after).Unix())}}
			}
			server.Fail(spent(0), forgemock.Fault{Status: 503},
				forgemock.Fault{To: "/user", Status: 429, Headers: map[string]string{"Retry-After": "1"}, Message: "You have exceeded a secondary rate limit."})
			about := a.one("about", nil)
			a.same(server.Repo+" main octo 5", about.Name, about.DefaultBranch, about.User, server.Count(""))

			server.Fail(forgemock.Fault{To: "/user", Status: 403, Message: "Resource not accessible by integration"})
			a.same("", a.one("about", nil).User)
			server.Fail(spent(time.Hour))
			a.fails("about", nil, "throttled", "try again after")
			server.Fail(forgemock.Fault{Status: 502})
			a.fails("open_pull", forgeArgs{"proposal": forgeArgs{"title": "T"}}, "dropped", "try again later")
			a.same("1", server.Count("POST"))

			elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed to another server") }))
			defer elsewhere.Close()
			server.Fail(forgemock.Fault{Status: 307, Headers: map[string]string{"Location": elsewhere.URL}})
			a.fails("about", nil, "denied", "does not follow")

			a.repo = "acme/other"
			a.fails("about", nil, "not_found", "may see acme/other")
			a.token = "a-revoked-token"
			a.fails("about", nil, "refused", "the token from A_TOKEN is wrong, expired or revoked")
		})
	}
}

func TestGitLabMergeRequests(t *testing.T) {
	t.Parallel()
	lab := forgemock.NewGitLab(t)
	a := mockAsker(t, "gitlab", lab)
	branch := forgeArgs{"text": "hmz/a"}
	a.same("<nil>", askForge[*forgeThing](a, "find_pull", branch))
	proposal := forgeArgs{"proposal": forgeArgs{"branch": "hmz/a", "base": "main", "title": "One", "body": "/merge\r\n/usr/bin is a path\n/assign @me", "draft": true}}
	a.same(`\/merge`+"\n/usr/bin is a path\n"+`\/assign @me`, a.one("open_pull", proposal).Body)
	a.fails("open_pull", proposal, "conflict", "already exists")
	for number := 2; number <= 4; number++ { // forks fill the first page
		lab.AddPull(mockObject{"id": number, "iid": number, "state": "opened", "source_branch": "hmz/a", "source_project_id": 8, "target_project_id": forgemock.RepositoryID})
	}
	a.one("edit_pull", forgeArgs{"number": 1, "proposal": forgeArgs{"title": "Two", "body": "/approve"}})
	found := a.one("find_pull", branch)
	a.same(`1 open Two true \/approve main Draft: Two`, found.Number, found.State, found.Title, found.Draft, found.Body, found.Base, lab.Pulls()[0]["title"])
	for _, method := range []string{"issues", "issue", "comments", "add_comment", "pull", "log"} {
		a.fails(method, nil, "unsupported", "on GitLab")
	}
}

// A comment that waited out a rate limit after hmz was killed could be posted beside that of the resumed run.
func TestHmzForgeEndsWithHmz(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
		asked <- struct{}{}
	}))
	defer server.Close()
	a := forgeAsker{t, "gitea", server.URL, "o/r", "made-up"}
	cmd := a.command()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdout = io.Discard
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_ = json.NewEncoder(stdin).Encode(a.request("add_comment", forgeArgs{"number": 1, "text": "once"}))
	<-asked
	stdin.Close()
	if err := cmd.Wait(); err != nil || len(asked) > 0 {
		t.Errorf("it ended with %v, after %d more requests", err, len(asked))
	}
}
