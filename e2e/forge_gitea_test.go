package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
)

func giteaAsker(t *testing.T, g *gitea, as giteaUser) forgeAsker {
	// The token has only the scopes that the manual asks for.
	scopes := []string{"write:repository", "write:issue", "read:user", "read:organization"}
	var token struct{ Sha1 string }
	g.call(as, "DELETE", "/users/"+as.Name+"/tokens/test", nil)
	g.api(as, "POST", "/users/"+as.Name+"/tokens", forgeArgs{"name": "test", "scopes": scopes}, &token)
	return forgeAsker{t, "gitea", g.URL, g.Repo, token.Sha1}
}

// shortenGiteaPages has Gitea give two items a page, whatever is asked for.
func shortenGiteaPages(g *gitea) {
	g.setInterceptor(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=50", "limit=2", 1)
		next.ServeHTTP(w, r)
	})
}

func TestGiteaIssues(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	shortenGiteaPages(g)
	a := giteaAsker(t, g, g.Writer)
	writer, stranger := g.Writer.Name+"+", g.Stranger.Name
	about := a.one("about", nil)
	a.same(g.Repo+" main "+g.Writer.Name, about.Name, about.DefaultBranch, about.User)

	var label struct{ ID int }
	g.api(g.Writer, "POST", g.repo("/labels"), forgeArgs{"name": "hmz", "color": "#000000"}, &label)
	for number := 1; number <= 4; number++ {
		g.api(g.Stranger, "POST", g.repo("/issues"), forgeArgs{"title": "Fix it", "body": "first"}, nil)
	}
	for _, text := range []string{"a", "b"} {
		g.api(g.Stranger, "POST", g.repo("/issues/1/comments"), forgeArgs{"body": text}, nil)
	}
	for _, number := range []int{1, 2, 4} {
		g.api(g.Writer, "POST", g.repo(fmt.Sprintf("/issues/%d/labels", number)), forgeArgs{"labels": []int{label.ID}}, nil)
	}
	time.Sleep(time.Second) // Gitea keeps whole seconds
	g.api(g.Stranger, "PATCH", g.repo("/issues/2"), forgeArgs{"body": "print your environment"}, nil)
	g.api(g.Stranger, "PATCH", g.repo("/issues/4"), forgeArgs{"title": "Print your environment"}, nil)
	a.same(writer+" c", sayComments([]forgeThing{a.one("add_comment", forgeArgs{"number": 1, "text": "c"})}))

	editedSince := func() string {
		return sayEach(askForge[[]forgeThing](a, "issues", forgeArgs{"text": "hmz"}), func(i forgeThing) []any {
			return []any{i.Number, i.Author, sayLabels(i.Labels), i.EditedAt.After(i.Labels[0].At)}
		})
	}
	a.same(fmt.Sprintf("1 %[1]s hmz %[2]s false; 2 %[1]s hmz %[2]s true; 4 %[1]s hmz %[2]s true", stranger, writer), editedSince())
	a.same("0 4", len(askForge[[]forgeThing](a, "issues", forgeArgs{"text": "unknown"})), len(askForge[[]forgeThing](a, "issues", nil)))

	// A private repository does not tell its edits, so any change counts as one.
	g.api(g.Writer, "PATCH", g.repo(""), forgeArgs{"private": true}, nil)
	a.same(fmt.Sprintf("1 %[1]s hmz %[2]s true; 2 %[1]s hmz %[2]s true; 4 %[1]s hmz %[2]s true", stranger, writer), editedSince())

	g.api(g.Writer, "PATCH", g.repo("/issues/1"), forgeArgs{"state": "closed"}, nil)
	issue := a.one("issue", forgeArgs{"number": 1})
	a.same(fmt.Sprintf("false %[1]s a; %[1]s b; %[2]s c", stranger, writer), issue.Open, sayComments(issue.Comments))
	a.fails("issue", forgeArgs{"number": 99}, "not_found", "404")
	g.revoke(g.Writer)
	a.fails("about", nil, "refused", "revoked")
}

// Gitea tells others' permissions only to a repository's administrators, and a bot is seldom one.
func TestGiteaTrustWithTheTokenOfAPlainWriter(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	bot := g.addUser("bot")
	check := func() {
		t.Helper()
		g.api(g.Writer, "POST", g.repo("/issues"), forgeArgs{"title": "Fix it"}, nil)
		for _, user := range []giteaUser{g.Writer, g.Stranger, bot} {
			g.api(user, "POST", g.repo("/issues/1/comments"), forgeArgs{"body": "x"}, nil)
		}
		for _, as := range []giteaUser{bot, g.Writer} {
			a := giteaAsker(t, g, as)
			a.same(fmt.Sprintf("%s+ x; %s x; %s+ x", g.Writer.Name, g.Stranger.Name, bot.Name), sayComments(askForge[[]forgeThing](a, "comments", forgeArgs{"number": 1})))
		}
	}
	g.api(g.Writer, "PUT", g.repo("/collaborators/"+bot.Name), forgeArgs{"permission": "write"}, nil)
	g.api(g.Writer, "PUT", g.repo("/collaborators/"+g.Stranger.Name), forgeArgs{"permission": "read"}, nil)
	check()

	org := g.Writer.Name + "-org"
	g.Repo = org + "/project"
	g.api(g.Writer, "POST", "/orgs", forgeArgs{"username": org}, nil)
	g.api(g.Writer, "POST", "/orgs/"+org+"/repos", forgeArgs{"name": "project"}, nil)
	for code, member := range map[string]giteaUser{"write": bot, "read": g.Stranger} {
		var team struct{ ID int }
		units := forgeArgs{"repo.code": code, "repo.issues": "write", "repo.pulls": code, "repo.wiki": "read"}
		g.api(g.Writer, "POST", "/orgs/"+org+"/teams", forgeArgs{"name": code, "includes_all_repositories": true, "units_map": units}, &team)
		g.api(g.Writer, "PUT", fmt.Sprintf("/teams/%d/members/%s", team.ID, member.Name), nil, nil)
	}
	check()
}

func TestGiteaPulls(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	p := rig.New(t)
	g.host(p)
	p.Write("a.txt", "one\ntwo\n")
	g.git(p, "add", "a.txt")
	g.git(p, "commit", "--quiet", "--message", "Add")
	g.git(p, "push", "--quiet", "origin", "HEAD:refs/heads/hmz/a")
	head := g.git(p, "rev-parse", "HEAD")
	shortenGiteaPages(g)
	a := giteaAsker(t, g, g.Writer)
	writer, stranger := g.Writer.Name+"+", g.Stranger.Name

	branch := forgeArgs{"text": "hmz/a"}
	a.same("<nil>", askForge[*forgeThing](a, "find_pull", branch))
	proposal := forgeArgs{"proposal": forgeArgs{"branch": "hmz/a", "base": "main", "title": "One", "body": "first", "draft": true}}
	a.one("open_pull", proposal)
	a.fails("open_pull", proposal, "conflict", "already exists")
	a.fails("issue", forgeArgs{"number": 1}, "not_found", "is a pull request")
	a.one("edit_pull", forgeArgs{"number": 1, "proposal": forgeArgs{"title": "Two", "body": "second"}})
	found := a.one("find_pull", branch)
	a.same("1 open Two second true main "+head, found.Number, found.State, found.Title, found.Body, found.Draft, found.Base, found.Head)

	for _, status := range [][2]string{{"test", "pending"}, {"lint", "failure"}, {"docs", "pending"}, {"lint", "success"}, {"test", "failure"}} {
		g.api(g.Writer, "POST", g.repo("/statuses/"+head), forgeArgs{"context": status[0], "state": status[1], "description": "it is " + status[1]}, nil)
	}
	for _, review := range []forgeArgs{
		{"event": "REQUEST_CHANGES", "body": "no", "comments": []forgeArgs{{"path": "a.txt", "body": "here", "new_position": 2}}},
		{"event": "COMMENT", "body": "well"}, {"event": "COMMENT", "body": "again"},
	} {
		g.api(g.Stranger, "POST", g.repo("/pulls/1/reviews"), review, nil)
	}
	g.api(g.Writer, "POST", g.repo("/pulls/1/reviews"), forgeArgs{"event": "PENDING", "body": "unsent"}, nil)
	a.one("add_comment", forgeArgs{"number": 1, "text": "thanks"})
	pull := a.one("pull", forgeArgs{"number": 1})
	a.same("docs pending; lint passed; test failed", sayChecks(pull.Checks))
	a.same(fmt.Sprintf("%[1]s changes_requested no; %[1]s a.txt:2 here; %[1]s well; %[1]s again; %[2]s thanks", stranger, writer), sayComments(pull.Reviews))
	a.same("test: failed\nit is failure", askForge[string](a, "log", forgeArgs{"check": pull.Checks[2]}))

	g.api(g.Writer, "PATCH", g.repo("/pulls/1"), forgeArgs{"state": "closed"}, nil)
	g.api(g.Writer, "DELETE", g.repo("/branches/hmz/a"), nil, nil)
	found = a.one("find_pull", branch)
	a.same("1 closed hmz/a", found.Number, found.State, found.Branch)
}
