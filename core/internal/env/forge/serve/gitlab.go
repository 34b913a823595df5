package serve

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go"

	"hmz.local/core/internal/env/forge"
	"hmz.local/sdk/plugin/failure"
)

var gitlabDraft = draftMarks{"Draft:", "[Draft]", "(Draft)"}

var errOnlyMergeRequests = failure.New(failure.Unsupported,
	"on GitLab, hmz can open and update a merge request, but cannot use issues, comments, checks or reviews; use `hmz exec --pr` there")

// A gitlabClient asks gitlab.com, or a GitLab of the user's own.
type gitlabClient struct {
	api     *gitlab.Client
	project string
}

func newGitLab(server forge.Server, web *url.URL) (*gitlabClient, error) {
	api, err := gitlab.NewAuthSourceClient(gitlab.Unauthenticated{},
		gitlab.WithBaseURL(server.URL+"/api/v4"), gitlab.WithHTTPClient(newTransport(server, web).client()), gitlab.WithoutRetries())
	return &gitlabClient{api, server.Repository}, err
}

func (g *gitlabClient) About(ctx context.Context) (forge.About, error) {
	project, _, err := g.api.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	if err != nil {
		return forge.About{}, err
	}
	about := forge.About{Name: project.PathWithNamespace, URL: project.WebURL, DefaultBranch: project.DefaultBranch}
	user, _, err := g.api.Users.CurrentUser(gitlab.WithContext(ctx))
	if err == nil {
		about.User = user.Username
	} else if !isWithheld(err) {
		return forge.About{}, err
	}
	return about, nil
}

func gitlabPull(m *gitlab.BasicMergeRequest) forge.Pull {
	pull := forge.Pull{
		Proposal: forge.Proposal{Branch: m.SourceBranch, Base: m.TargetBranch, Body: m.Description},
		Number:   int(m.IID), URL: m.WebURL, State: m.State, Head: m.SHA,
	}
	pull.Title, pull.Draft = gitlabDraft.cut(m.Title)
	if m.State != closed && m.State != merged { // opened, or locked while it is being merged
		pull.State = open
	}
	return pull
}

func (g *gitlabClient) FindPull(ctx context.Context, branch string) (*forge.Pull, error) {
	var pulls []forge.Pull
	options := &gitlab.ListProjectMergeRequestsOptions{ListOptions: gitlab.ListOptions{PerPage: 100}, SourceBranch: &branch}
	for listed, err := range gitlab.Scan2(func(page gitlab.PaginationOptionFunc) ([]*gitlab.BasicMergeRequest, *gitlab.Response, error) {
		return g.api.MergeRequests.ListProjectMergeRequests(g.project, options, gitlab.WithContext(ctx), page)
	}) {
		if err != nil {
			return nil, err
		}
		if listed.SourceBranch == branch && listed.SourceProjectID == listed.TargetProjectID {
			pulls = append(pulls, gitlabPull(listed))
		}
	}
	return preferred(pulls), nil
}

var quickAction = regexp.MustCompile(`(?m)^([ \t]*)(/\w+(?:[ \t]|$))`)

// withoutQuickActions escapes each line such as "/merge", which GitLab would carry out in the user's name.
func withoutQuickActions(text string) string {
	return quickAction.ReplaceAllString(strings.ReplaceAll(text, "\r", ""), `$1\$2`)
}

func (g *gitlabClient) OpenPull(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	options := &gitlab.CreateMergeRequestOptions{
		SourceBranch: &p.Branch, TargetBranch: &p.Base, Title: new(gitlabDraft.put(p.Title, p.Draft)), Description: new(withoutQuickActions(p.Body)),
	}
	opened, _, err := g.api.MergeRequests.CreateMergeRequest(g.project, options, gitlab.WithContext(ctx))
	if err != nil {
		return forge.Pull{}, err
	}
	return gitlabPull(&opened.BasicMergeRequest), nil
}

func (g *gitlabClient) EditPull(ctx context.Context, number int, title, body string) (forge.Pull, error) {
	before, _, err := g.api.MergeRequests.GetMergeRequest(g.project, int64(number), nil, gitlab.WithContext(ctx))
	if err != nil {
		return forge.Pull{}, err
	}
	options := &gitlab.UpdateMergeRequestOptions{Title: new(gitlabDraft.put(title, before.Draft)), Description: new(withoutQuickActions(body))}
	edited, _, err := g.api.MergeRequests.UpdateMergeRequest(g.project, int64(number), options, gitlab.WithContext(ctx))
	if err != nil {
		return forge.Pull{}, err
	}
	return gitlabPull(&edited.BasicMergeRequest), nil
}

func (*gitlabClient) Issues(context.Context, string) ([]forge.Issue, error) {
	return nil, errOnlyMergeRequests
}

func (*gitlabClient) Issue(context.Context, int) (forge.Issue, error) {
	return forge.Issue{}, errOnlyMergeRequests
}

func (*gitlabClient) Comments(context.Context, int) ([]forge.Comment, error) {
	return nil, errOnlyMergeRequests
}

func (*gitlabClient) AddComment(context.Context, int, string) (forge.Comment, error) {
	return forge.Comment{}, errOnlyMergeRequests
}

func (*gitlabClient) Pull(context.Context, int) (forge.Pull, error) {
	return forge.Pull{}, errOnlyMergeRequests
}

func (*gitlabClient) Log(context.Context, forge.Check) (string, error) {
	return "", errOnlyMergeRequests
}
