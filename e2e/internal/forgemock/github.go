package forgemock

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// RepositoryID is the id of a server's one repository.
const RepositoryID = 7

// A GitHub has its API under /api/v3, as GitHub Enterprise Server does.
type GitHub struct {
	*Server
	// things holds what a test has put under a path of the repository: an Object, a []Object, or a job's log.
	things map[string]any
}

// NewGitHub starts a server with the repository acme/project.
func NewGitHub(t testing.TB) *GitHub {
	g := &GitHub{start(t, "acme/project"), map[string]any{"collaborators/" + User + "/permission": Object{"permission": "admin"}}}
	repo := "/api/v3/repos/" + g.Repo
	g.routes.HandleFunc("GET /api/v3/user", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, Object{"login": User}) })
	g.routes.HandleFunc("GET "+repo, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, Object{"id": RepositoryID, "full_name": g.Repo, "html_url": g.URL + "/" + g.Repo, "default_branch": "main"})
	})
	g.routes.HandleFunc("GET "+repo+"/{path...}", g.get)
	g.routes.HandleFunc("POST /api/graphql", g.lastEdit)
	g.routes.HandleFunc("POST "+repo+"/issues/{number}/comments", g.comment)
	g.routes.HandleFunc("GET "+repo+"/pulls", g.listPulls)
	g.routes.HandleFunc("POST "+repo+"/pulls", g.openPull)
	g.routes.HandleFunc("GET "+repo+"/pulls/{number}", g.withPull(func(w http.ResponseWriter, _ *http.Request, pull Object) {
		reply(w, http.StatusOK, g.withHead(pull))
	}))
	g.routes.HandleFunc("PATCH "+repo+"/pulls/{number}", g.withPull(func(w http.ResponseWriter, r *http.Request, pull Object) {
		maps.Copy(pull, read(r))
		reply(w, http.StatusOK, g.withHead(pull))
	}))
	return g
}

// Put sets the answer for a path of the repository, such as "issues/1/timeline". A []Object is given in
// pages, and a string is a job's log. Under "edits/NUMBER" lies GraphQL's view of an issue.
func (g *GitHub) Put(path string, thing any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.things[path] = thing
}

func (g *GitHub) get(w http.ResponseWriter, r *http.Request) {
	path := r.PathValue("path")
	last := path[strings.LastIndexByte(path, '/')+1:]
	thing := g.things[path]
	if thing == nil && slices.Contains(strings.Fields("issues comments timeline reviews statuses check-runs annotations"), last) {
		thing = []Object{}
	}
	switch thing := thing.(type) {
	case Object:
		reply(w, http.StatusOK, thing)
	case string:
		http.Redirect(w, r, g.store(thing), http.StatusFound)
	case []Object:
		if last == "check-runs" {
			reply(w, http.StatusOK, Object{"total_count": len(thing), "check_runs": g.page(w, r, thing)})
			return
		}
		reply(w, http.StatusOK, g.page(w, r, thing))
	default:
		refuse(w, http.StatusNotFound, "Not Found")
	}
}

// store serves a log from another server, which must never see the token.
func (g *GitHub) store(log string) string {
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header, r.URL), Token) {
			g.t.Error("the token went to the server that stores the logs")
		}
		fmt.Fprint(w, log)
	}))
	g.t.Cleanup(storage.Close)
	return storage.URL + "/log?signature=x"
}

func (g *GitHub) lastEdit(w http.ResponseWriter, r *http.Request) {
	variables, _ := read(r)["variables"].(Object)
	reply(w, http.StatusOK, Object{"data": Object{"repository": Object{"issue": g.things[fmt.Sprint("edits/", variables["number"])]}}})
}

func (g *GitHub) comment(w http.ResponseWriter, r *http.Request) {
	path := "issues/" + r.PathValue("number") + "/comments"
	before, _ := g.things[path].([]Object)
	added := Object{"id": 1000 + len(g.requests), "body": read(r)["body"], "user": Object{"login": User}, "created_at": time.Now().UTC().Format(time.RFC3339)}
	g.things[path] = append(before, added)
	reply(w, http.StatusCreated, added)
}

// withHead returns a pull request with the commit that its branch has now.
func (g *GitHub) withHead(pull Object) Object {
	head := pull["head"].(Object)
	if tip := g.Tip(head["ref"].(string)); tip != "" {
		head["sha"] = tip
	}
	return pull
}

func (g *GitHub) listPulls(w http.ResponseWriter, r *http.Request) {
	var found []Object
	state, head := r.FormValue("state"), r.FormValue("head")
	for _, pull := range slices.Backward(g.pulls) {
		isWanted := state == "all" || pull["state"] == state || state == "" && pull["state"] == "open"
		if isWanted && (head == "" || pull["head"].(Object)["label"] == head) {
			found = append(found, g.withHead(pull))
		}
	}
	reply(w, http.StatusOK, g.page(w, r, found))
}

func (g *GitHub) openPull(w http.ResponseWriter, r *http.Request) {
	asked := read(r)
	branch, base := fmt.Sprint(asked["head"]), fmt.Sprint(asked["base"])
	invalid := func(fault Object) {
		reply(w, http.StatusUnprocessableEntity, Object{"message": "Validation Failed", "errors": []Object{fault}})
	}
	isOpen := func(pull Object) bool {
		return pull["state"] == "open" && pull["head"].(Object)["label"] == "acme:"+branch
	}
	switch {
	case g.Tip(branch) == "" || g.Tip(base) == "":
		invalid(Object{"resource": "PullRequest", "field": "head", "code": "invalid"})
	case slices.ContainsFunc(g.pulls, isOpen):
		invalid(Object{"resource": "PullRequest", "code": "custom", "message": "A pull request already exists for acme:" + branch + "."})
	default:
		number := len(g.pulls) + 1
		pull := Object{
			"number": number, "state": "open", "html_url": fmt.Sprintf("%s/%s/pull/%d", g.URL, g.Repo, number),
			"title": asked["title"], "body": asked["body"], "draft": asked["draft"], "base": Object{"ref": base},
			"head": Object{"ref": branch, "label": "acme:" + branch, "repo": Object{"id": RepositoryID}},
		}
		g.pulls = append(g.pulls, pull)
		reply(w, http.StatusCreated, g.withHead(pull))
	}
}
