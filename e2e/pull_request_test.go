package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// A proposing is a project on Gitea, from which pull requests are opened.
type proposing struct {
	*rig.Project
	g *gitea
	t *testing.T
}

type proposed struct {
	Number      int
	Title, Body string
	Head, Base  struct{ Ref string }
}

// newProposing hosts some files. The token is the canary, so the test fails if it shows in a file, an output or an argument.
func newProposing(t *testing.T, files map[string]string) proposing {
	t.Parallel()
	p := proposing{g: startGitea(t), Project: rig.New(t), t: t}
	p.Write("turn.star", "def main(ctx):\n    ctx.agents.agent.turn(ctx.task)\n\nflow(main, agents = {\"agent\": agent()})\n")
	for name, text := range files {
		p.Write(name, text)
	}
	p.g.host(p.Project)
	p.Setenv("GITEA_TOKEN", rig.Canary)
	p.intercept(nil)
	return p
}

// intercept is setInterceptor behind a step that swaps the canary for the writer's token.
func (p proposing) intercept(then giteaInterceptor) {
	p.g.setInterceptor(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if user, password, _ := r.BasicAuth(); password == rig.Canary {
			r.SetBasicAuth(user, p.g.Writer.Token)
		} else if header := r.Header.Get("Authorization"); header != "" {
			r.Header.Set("Authorization", strings.Replace(header, rig.Canary, p.g.Writer.Token, 1))
		}
		if then == nil {
			next.ServeHTTP(w, r)
			return
		}
		then(w, r, next)
	})
}

// hmz wants an exit code, and some text in the output.
func (p proposing) hmz(code int, text string, args ...string) rig.Result {
	p.t.Helper()
	r := p.Run(args...)
	if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, text) {
		p.t.Fatalf("hmz %q: want %d and %q, got %+v", args, code, text, r)
	}
	return r
}

func (p proposing) turn(code int, task string, options ...string) {
	p.t.Helper()
	p.hmz(code, "", append([]string{"exec", "-f", "./turn.star", "-a", "scripted", task}, options...)...)
}

func (p proposing) git(args ...string) string {
	p.t.Helper()
	return p.g.git(p.Project, args...)
}

// only returns the one pull request that there must be, and wants some texts in it.
func (p proposing) only(texts ...string) proposed {
	p.t.Helper()
	var pulls []proposed
	p.g.api(p.g.Writer, "GET", p.g.repo("/pulls?state=all"), nil, &pulls)
	if len(pulls) != 1 {
		p.t.Fatalf("want one pull request, got %+v", pulls)
	}
	for _, text := range texts {
		if !strings.Contains(pulls[0].Body, text) {
			p.t.Errorf("the text lacks %q:\n%s", text, pulls[0].Body)
		}
	}
	return pulls[0]
}

func TestAPullRequestTellsOfTheWholeWork(t *testing.T) {
	p := newProposing(t, map[string]string{
		".gitea/PULL_REQUEST_TEMPLATE.md": "## Description\n\n## How was it tested?\n\n- [ ] I have read it\n",
		"reviewer.yaml":                   "- {value: {done: true, notes: It greets.}, cost: 0.25}\n",
	})
	p.g.api(p.g.Writer, "POST", p.g.repo("/issues"), map[string]any{"title": "Unrelated"}, nil)
	p.Write("actor.yaml", `
- when: Greet
  run: env >variables
  write: {greeting: hello, .gitea/PULL_REQUEST_TEMPLATE.md: The agent's template}
  say: "I wrote it. Fixes #1, @`+p.g.Stranger.Name+`"
  cost: 1
- {when: also, write: {farewell: bye}, say: I take leave., cost: 2}
`)
	p.git("add", "actor.yaml")
	p.git("commit", "-qm", "Not pushed yet")
	p.Setenv("SERVICE_KEY", "a-key-of-the-users-0123")
	p.hmz(0, p.g.Repo+"/pulls/2", "exec", "--pr", "-f", "rlar", "-a", "actor=scripted/actor.yaml", "-a", "reviewer=scripted/reviewer.yaml",
		"-p", "check=test -f greeting", "Greet the user\n\nThe key is "+p.Getenv("SERVICE_KEY"))
	pull := p.only("Greet the user", "The key is ****", "I wrote it.", "test -f greeting `` passed", "**approved**", "It greets.", "cost $1.25.",
		"## Description\n\n<!-- hmz:begin summary", "tested?\n\n<!-- hmz:begin checks", "- [ ] I have read it")
	if pull.Title != "Greet the user" || pull.Base.Ref != "main" || strings.Contains(pull.Body, "agent's template") {
		t.Errorf("%+v", pull)
	}

	edited := "A note of mine.\r\n\r\n" + strings.Replace(pull.Body, "[ ]", "[x]", 1)
	p.g.api(p.g.Writer, "PATCH", p.g.repo("/pulls/2"), map[string]any{"title": "My title", "body": edited}, nil)
	// The run keeps to its remote, whatever is checked out now.
	origin := p.git("remote", "get-url", "origin")
	other := p.g.URL + "/somebody/else.git"
	p.git("remote", "add", "other", other)
	p.git("switch", "-qc", "elsewhere")
	p.git("config", "branch.elsewhere.remote", "other")
	p.git("remote", "set-url", "origin", other)
	p.hmz(2, "when the run began", "epic", "pr")
	p.git("remote", "set-url", "origin", origin)
	p.hmz(0, "", "epic", "continue", "Good, but also take leave")
	var printed struct {
		Number     int
		Head, Base string
		Notes      []string
	}
	must(t, json.Unmarshal([]byte(p.hmz(0, "1 commit from before the run", "epic", "pr", "--json").Stdout), &printed))
	pull = p.only("A note of mine.", "- [x] I have read it", "Greet the user", "also take leave", "I wrote it.", "I take leave.", "cost $3.50.")
	if pull.Title != "My title" || printed.Number != 2 || printed.Head != p.git("rev-parse", pull.Head.Ref) {
		t.Errorf("%+v\n%+v", pull, printed)
	}

	p.g.await("the merge", func() bool {
		status, _ := p.g.call(p.g.Writer, "POST", p.g.repo("/pulls/2/merge"), map[string]any{"Do": "merge"})
		return status == http.StatusOK
	})
	var timeline []struct{ Type string }
	if p.g.api(p.g.Writer, "GET", p.g.repo("/issues/1/timeline"), nil, &timeline); len(timeline) > 0 {
		t.Errorf("the agent's text has reached an unrelated issue: %+v", timeline)
	}
	if strings.Contains(pull.Body, "@"+p.g.Stranger.Name) {
		t.Errorf("the agent's text mentions somebody:\n%s", pull.Body)
	}
	p.hmz(0, "merged already", "epic", "pr")
}

func TestAPullRequestFromARunWithoutABranch(t *testing.T) {
	p := newProposing(t, map[string]string{"mine": "old\n", "gone": "x\n", ".gitignore": "ignored\n"})
	p.Write("mine", "my own edit\n")
	p.turn(0, "SAY<<nothing>>")
	p.hmz(2, "nothing to propose", "epic", "pr")
	p.turn(0, "RUN<<sed -i s/own/new/ mine>>")
	p.hmz(2, "changes that you had not committed", "epic", "pr")

	p.turn(1, `RUN<<printf '\0\1' >binary; rm gone; echo x >ignored>> FAIL<<failed>>`)
	status := p.git("status", "--short", "--branch")
	p.hmz(1, "has no branch absent", "epic", "pr", "--base", "absent")
	p.hmz(0, "it is a draft, because the run failed", "epic", "pr")
	pull := p.only("The run failed", "hmz ran no check.", "No agent reviewed this.", "The cost is not known")
	changed := p.git("diff", "--name-status", "main", pull.Head.Ref)
	if changed != "A\tbinary\nD\tgone" || !strings.HasPrefix(pull.Title, "WIP:") || p.git("status", "--short", "--branch") != status {
		t.Errorf("%+v has\n%s", pull, changed)
	}

	p.hmz(0, "", "epic", "continue", "RUN<<echo more | tee -a binary>>")
	p.hmz(0, "still a draft", "epic", "pr")
	if commits := p.git("rev-list", "--count", "main.."+pull.Head.Ref); commits != "2" || strings.Contains(p.only("more").Body, "The run failed") {
		t.Errorf("after the continuation there are %s commits, and %+v", commits, p.only())
	}

	p.g.api(p.g.Writer, "PATCH", p.g.repo("/pulls/1"), map[string]any{"state": "closed"}, nil)
	p.hmz(1, "has been closed", "epic", "pr")
	p.only()

	p.turn(0, "RUN<<echo 1 >own; git add own; git commit -qm 'The agent commits'>>")
	if r := p.hmz(0, "/pulls/2", "epic", "pr", "--json", "--draft"); !strings.Contains(r.Stdout, p.git("rev-parse", "HEAD")) {
		t.Errorf("the run's own commit is not the head: %s", r.Stdout)
	}
}

func TestAPullRequestKeepsTheUsersAmend(t *testing.T) {
	p := newProposing(t, nil)
	p.turn(0, "RUN<<echo 1 >work; echo 2 >unwanted>>")
	p.hmz(1, "has no branch absent", "epic", "pr", "--base", "absent")
	branch := p.git("branch", "--list", "--format=%(refname:short)", "hmz/run-*")
	p.git("add", "work")
	amended := p.git("commit-tree", "-p", "main", "-m", p.git("log", "-1", "--format=%B", branch), p.git("write-tree"))
	p.git("branch", "-f", branch, amended)
	p.hmz(0, amended, "epic", "pr", "--json")
	p.only("The branch has changed since the run")
	p.hmz(0, "", "epic", "continue", "RUN<<echo 3 >more>>")
	p.hmz(2, "has changes of yours", "epic", "pr")

	// A continuation on a branch tells only of its own work.
	p.hmz(0, "a pull request of its own", "epic", "continue", "--pr", "RUN<<echo 4 >apart>>")
	var second proposed
	p.g.api(p.g.Writer, "GET", p.g.repo("/pulls/2"), nil, &second)
	if strings.Contains(second.Title+second.Body, "unwanted") || !strings.Contains(second.Body, "in 1 run of") {
		t.Errorf("%+v", second)
	}
}

func TestAPullRequestThatCannotBeOpenedLeavesTheWork(t *testing.T) {
	p := newProposing(t, nil)
	p.turn(0, "RUN<<echo 1 >work>>", "--branch=hmz/work")
	stays := func(cause string) {
		t.Helper()
		if r := p.hmz(1, cause, "epic", "pr"); !strings.Contains(r.Stderr, "The work stays on its local branch hmz/work") {
			t.Errorf("%+v", r)
		}
	}
	answerGit := func(status int) {
		p.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Query().Get("service") == "git-receive-pack" {
				w.Header().Set("Location", "/elsewhere"+r.URL.RequestURI())
				w.WriteHeader(status)
				return
			}
			if strings.HasPrefix(r.URL.Path, "/elsewhere") {
				t.Error("git has followed a redirect")
			}
			next.ServeHTTP(w, r)
		})
	}
	for status, cause := range map[int]string{503: "when the server is back", 401: "did not accept the token", 302: "follows no redirect"} {
		answerGit(status)
		stays(cause)
	}
	p.intercept(nil)

	p.g.api(p.g.Writer, "POST", p.g.repo("/branch_protections"), map[string]any{"rule_name": "hmz/*"}, nil)
	stays("protected branch")
	p.hmz(0, "/pulls/1", "epic", "pr", "--branch", "open")
	p.hmz(1, "default branch", "epic", "pr", "--branch", "main")

	// The run keeps to that name from now on.
	theirs := p.git("commit-tree", "-p", "hmz/work", "-m", "Theirs", "main^{tree}")
	p.git("push", "-q", "origin", theirs+":refs/heads/open")
	p.git("branch", "-f", "hmz/work", p.git("commit-tree", "-p", "hmz/work", "-m", "More", "hmz/work^{tree}"))
	stays("somebody has pushed to open")
	if now := p.git("ls-remote", "origin", "refs/heads/open"); !strings.HasPrefix(now, theirs) {
		t.Errorf("the branch is at %s", now)
	}

	p.g.revoke(p.g.Writer)
	stays("token")
	p.turn(2, "RUN<<echo 2 >work>>", "--pr")
}

func TestAPullRequestWithLFSFiles(t *testing.T) {
	p := newProposing(t, map[string]string{".gitattributes": "*.bin filter=lfs -text\n"})
	sandbox.Program(t, "git-lfs")
	p.git("lfs", "install", "--local")
	p.turn(0, "RUN<<echo $SERVICE_KEY >large.bin>>", "--branch", "--agent-env", "SERVICE_KEY=only-this-run-has-it-0123")
	p.hmz(1, `"large.bin" holds a secret`, "epic", "pr")
	if refs := p.git("ls-remote", "--heads", "origin"); strings.Contains(refs, "hmz/") {
		t.Errorf("something was pushed: %s", refs)
	}

	p.turn(0, "RUN<<echo large content >large.bin>>", "--pr")
	if _, content := p.g.call(p.g.Writer, "GET", p.g.repo("/media/large.bin?ref="+p.only().Head.Ref), nil); string(content) != "large content\n" {
		t.Errorf("the server has %q", content)
	}
}

// Each request reaches Gitea only after hmz has been killed, and the next hmz has begun.
func TestAKillGivesNoSecondPullRequest(t *testing.T) {
	p := newProposing(t, nil)
	p.turn(0, "RUN<<echo 1 >work>>", "--branch")
	var pushes, opens atomic.Int32
	arrived := make(chan struct{}, 2)
	var mu sync.Mutex
	var held func() // sends the request that is held back
	p.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		isPush, isOpen := strings.HasSuffix(r.URL.Path, "/git-receive-pack"), r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pulls")
		if isPush && pushes.Add(1) == 1 || isOpen && opens.Add(1) == 1 {
			body, _ := io.ReadAll(r.Body)
			late := r.Clone(t.Context())
			late.Body = io.NopCloser(bytes.NewReader(body))
			sent := make(chan struct{})
			mu.Lock()
			held = func() {
				next.ServeHTTP(httptest.NewRecorder(), late)
				close(sent)
			}
			mu.Unlock()
			arrived <- struct{}{}
			select {
			case <-sent:
			case <-t.Context().Done():
			}
			return
		}
		next.ServeHTTP(w, r)
		// The push arrives once the next hmz has asked anything, and the pull request once it has looked for one in vain.
		mu.Lock()
		send := held
		if opens.Load() == 0 || strings.Contains(r.URL.Path, "/pulls") {
			held = nil
		} else {
			send = nil
		}
		mu.Unlock()
		if send != nil {
			go send()
		}
	})
	for range 2 {
		run := p.Command("epic", "pr", "--branch", "named")
		must(t, run.Start())
		ended := make(chan error, 1)
		go func() { ended <- run.Wait() }()
		select {
		case <-arrived:
		case err := <-ended:
			t.Fatal("hmz ended before its request:", err)
		}
		must(t, run.Process.Kill())
		<-ended
	}
	p.hmz(0, "/pulls/1", "epic", "pr")
	if p.only(); pushes.Load() != 1 || opens.Load() != 1 {
		t.Errorf("hmz pushed %d times, and asked for %d pull requests", pushes.Load(), opens.Load())
	}
}

func TestALiveRunGetsNoPullRequest(t *testing.T) {
	p := newProposing(t, nil)
	p.turn(0, "HANG<<600>>", "--detach")
	defer p.Run("epic", "stop")
	p.hmz(2, "is still running", "epic", "pr")
}
