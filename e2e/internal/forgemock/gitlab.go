package forgemock

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// NewGitLab starts a server with the project group/team/project. It has merge requests, and no issues.
func NewGitLab(t testing.TB) *Server {
	s := start(t, "group/team/project")
	project := "/api/v4/projects/group%2Fteam%2Fproject"
	view := func(request Object) Object {
		request["draft"] = strings.HasPrefix(fmt.Sprint(request["title"]), "Draft:")
		request["sha"] = s.Tip(fmt.Sprint(request["source_branch"]))
		return request
	}
	s.routes.HandleFunc("GET /api/v4/user", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, Object{"username": User}) })
	s.routes.HandleFunc("GET "+project, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, Object{"id": RepositoryID, "path_with_namespace": s.Repo, "web_url": s.URL + "/" + s.Repo, "default_branch": "main"})
	})
	s.routes.HandleFunc("GET "+project+"/merge_requests", func(w http.ResponseWriter, r *http.Request) {
		var found []Object
		for _, request := range slices.Backward(s.pulls) {
			if branch := r.FormValue("source_branch"); branch == "" || request["source_branch"] == branch {
				found = append(found, view(request))
			}
		}
		reply(w, http.StatusOK, s.page(w, r, found))
	})
	s.routes.HandleFunc("POST "+project+"/merge_requests", func(w http.ResponseWriter, r *http.Request) {
		request := read(r)
		if slices.ContainsFunc(s.pulls, func(other Object) bool {
			return other["state"] == "opened" && other["source_project_id"] == RepositoryID && other["source_branch"] == request["source_branch"]
		}) {
			reply(w, http.StatusConflict, Object{"message": []string{"Another open merge request already exists for this source branch"}})
			return
		}
		number := len(s.pulls) + 1
		maps.Copy(request, Object{
			"id": 100 + number, "iid": number, "state": "opened", "source_project_id": RepositoryID, "target_project_id": RepositoryID,
			"web_url": fmt.Sprintf("%s/%s/-/merge_requests/%d", s.URL, s.Repo, number),
		})
		s.pulls = append(s.pulls, request)
		reply(w, http.StatusCreated, view(request))
	})
	s.routes.HandleFunc("GET "+project+"/merge_requests/{number}", s.withPull(func(w http.ResponseWriter, _ *http.Request, request Object) {
		reply(w, http.StatusOK, view(request))
	}))
	s.routes.HandleFunc("PUT "+project+"/merge_requests/{number}", s.withPull(func(w http.ResponseWriter, r *http.Request, request Object) {
		maps.Copy(request, read(r))
		reply(w, http.StatusOK, view(request))
	}))
	return s
}
