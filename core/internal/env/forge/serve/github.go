package serve

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v84/github"

	"hmz.local/core/internal/env/forge"
	"hmz.local/sdk/plugin/failure"
)

var githubPage = github.ListOptions{PerPage: 100}

// A githubClient asks github.com, or a server of GitHub Enterprise.
type githubClient struct {
	api         *github.Client
	transport   *transport
	owner, name string
	people      people
}

func newGitHub(server forge.Server, web *url.URL) *githubClient {
	root := githubAPI(web)
	g := &githubClient{transport: newTransport(server, root)}
	g.owner, g.name, _ = strings.Cut(server.Repository, "/")
	g.people.mayWrite = g.mayWrite
	g.api = github.NewClient(g.transport.client())
	g.api.BaseURL = root
	g.api.DisableRateLimitCheck = true // the transport waits instead
	return g
}

// githubAPI returns the root of the REST API for a web address.
func githubAPI(web *url.URL) *url.URL {
	if host := strings.ToLower(web.Host); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return &url.URL{Scheme: web.Scheme, Host: "api." + host, Path: "/"}
	}
	return &url.URL{Scheme: web.Scheme, Host: web.Host, Path: web.Path + "/api/v3/"}
}

func (g *githubClient) About(ctx context.Context) (forge.About, error) {
	repository, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
	if err != nil {
		return forge.About{}, err
	}
	user, _, err := g.api.Users.Get(ctx, "")
	if err != nil && !isWithheld(err) { // a job's token has no user
		return forge.About{}, err
	}
	return forge.About{Name: repository.GetFullName(), URL: repository.GetHTMLURL(), DefaultBranch: repository.GetDefaultBranch(), User: user.GetLogin()}, nil
}

// mayWrite does not go by author_association, by which a member who may only read looks like any other.
func (g *githubClient) mayWrite(ctx context.Context, user string) (bool, error) {
	level, _, err := g.api.Repositories.GetPermissionLevel(ctx, g.owner, g.name, url.PathEscape(user))
	// GitHub reports the role maintain as write, and triage as read.
	return level.GetPermission() == "admin" || level.GetPermission() == "write", err
}

func (g *githubClient) Issues(ctx context.Context, label string) (issues []forge.Issue, _ error) {
	options := &github.IssueListByRepoOptions{State: open, Labels: labelFilter(label), Sort: "created", Direction: "asc", ListOptions: githubPage}
	listed, err := collect(g.api.Issues.ListByRepoIter(ctx, g.owner, g.name, options))
	if err != nil {
		return nil, err
	}
	for _, found := range listed {
		hasLabel := slices.ContainsFunc(found.Labels, func(l *github.Label) bool { return strings.EqualFold(l.GetName(), label) })
		if found.IsPullRequest() || label != "" && !hasLabel {
			continue
		}
		issue, err := g.issue(ctx, found)
		if err != nil {
			return nil, err
		}
		issues = append(issues, issue)
	}
	return sortIssues(issues), nil
}

func (g *githubClient) Issue(ctx context.Context, number int) (forge.Issue, error) {
	found, _, err := g.api.Issues.Get(ctx, g.owner, g.name, number)
	if err != nil {
		return forge.Issue{}, err
	}
	if found.IsPullRequest() {
		return forge.Issue{}, notAnIssue(number)
	}
	if found.GetNumber() != number {
		return forge.Issue{}, failure.New(failure.NotFound, "#%d has moved to %.200q; work on it in that repository", number, found.GetHTMLURL())
	}
	issue, err := g.issue(ctx, found)
	if err != nil {
		return forge.Issue{}, err
	}
	issue.Comments, err = g.Comments(ctx, number)
	return issue, err
}

func (g *githubClient) issue(ctx context.Context, found *github.Issue) (issue forge.Issue, err error) {
	issue = forge.Issue{Number: found.GetNumber(), URL: found.GetHTMLURL(), Open: found.GetState() == open, Title: found.GetTitle(), Body: found.GetBody()}
	issue.Author, err = g.people.named(ctx, found.GetUser().GetLogin())
	if err != nil {
		return forge.Issue{}, err
	}
	issue.EditedAt, err = g.bodyEditedAt(ctx, found)
	if err != nil {
		return forge.Issue{}, err
	}
	added := map[string]*github.Timeline{}
	for event, err := range g.api.Issues.ListIssueTimelineIter(ctx, g.owner, g.name, issue.Number, &githubPage) {
		switch {
		case err != nil:
			return forge.Issue{}, err
		case event.GetEvent() == "renamed":
			issue.EditedAt = later(issue.EditedAt, event.GetCreatedAt().Time)
		case event.GetEvent() == "labeled":
			added[event.GetLabel().GetName()] = event
		}
	}
	for _, label := range found.Labels {
		event := added[label.GetName()]
		by, err := g.people.named(ctx, event.GetActor().GetLogin())
		if err != nil {
			return forge.Issue{}, err
		}
		issue.Labels = append(issue.Labels, forge.Label{Name: label.GetName(), By: by, At: event.GetCreatedAt().Time})
	}
	return issue, nil
}

// bodyEditedAt asks in GraphQL, since the REST API does not tell. If that gives no answer either, the
// issue's last change of any kind has to do.
func (g *githubClient) bodyEditedAt(ctx context.Context, issue *github.Issue) (time.Time, error) {
	const query = `query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }`
	variables := map[string]any{"owner": g.owner, "name": g.name, "number": issue.GetNumber()}
	// This is /graphql on github.com, and /api/graphql beside /api/v3/.
	request, err := g.api.NewRequest(http.MethodPost, "../graphql", map[string]any{"query": query, "variables": variables})
	if err != nil {
		return time.Time{}, err
	}
	var answer struct {
		Data struct {
			Repository struct {
				Issue *struct{ LastEditedAt time.Time }
			}
		}
	}
	if _, err := g.api.Do(ctx, request, &answer); err != nil && !isWithheld(err) {
		return time.Time{}, err
	}
	if found := answer.Data.Repository.Issue; found != nil {
		return found.LastEditedAt, nil
	}
	return lastChange(issue.GetCreatedAt().Time, issue.GetUpdatedAt().Time), nil
}

func (g *githubClient) Comments(ctx context.Context, number int) (comments []forge.Comment, _ error) {
	if number <= 0 { // for 0, GitHub's client lists the whole repository's
		return nil, failure.New(failure.NotFound, "there is no #%d; numbers begin at 1", number)
	}
	for listed, err := range g.api.Issues.ListCommentsIter(ctx, g.owner, g.name, number, &github.IssueListCommentsOptions{ListOptions: githubPage}) {
		if err != nil {
			return nil, err
		}
		comment := githubComment(listed)
		comment.Author, err = g.people.named(ctx, listed.GetUser().GetLogin())
		if err != nil {
			return nil, err
		}
		comments = append(comments, comment)
	}
	return sortComments(comments), nil
}

func (g *githubClient) AddComment(ctx context.Context, number int, text string) (forge.Comment, error) {
	added, _, err := g.api.Issues.CreateComment(ctx, g.owner, g.name, number, &github.IssueComment{Body: &text})
	if err != nil {
		return forge.Comment{}, err
	}
	comment := githubComment(added)
	comment.Author, _ = g.people.named(ctx, added.GetUser().GetLogin()) // the comment is there, so an error would mislead
	return comment, nil
}

func githubComment(c *github.IssueComment) forge.Comment {
	return forge.Comment{ID: fmt.Sprint("comment:", c.GetID()), URL: c.GetHTMLURL(), At: c.GetCreatedAt().Time, Body: c.GetBody()}
}
