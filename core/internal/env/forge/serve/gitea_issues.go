package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"hmz.local/core/internal/env/forge"
)

func (g *giteaClient) Issues(ctx context.Context, label string) (issues []forge.Issue, _ error) {
	listed, err := collect(giteaPages(func(page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		options := gitea.ListIssueOption{ListOptions: page, State: gitea.StateOpen, Type: gitea.IssueTypeIssue, Labels: labelFilter(label)}
		return g.api(ctx).ListRepoIssues(g.owner, g.name, options)
	}))
	if err != nil {
		return nil, err
	}
	for _, found := range listed {
		// Asked for a label that it does not have, Gitea lists every issue.
		hasLabel := slices.ContainsFunc(found.Labels, func(l *gitea.Label) bool { return strings.EqualFold(l.Name, label) })
		if found.PullRequest != nil || label != "" && !hasLabel {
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

func (g *giteaClient) Issue(ctx context.Context, number int) (forge.Issue, error) {
	found, _, err := g.api(ctx).GetIssue(g.owner, g.name, int64(number))
	if err != nil {
		return forge.Issue{}, err
	}
	if found.PullRequest != nil {
		return forge.Issue{}, notAnIssue(number)
	}
	issue, err := g.issue(ctx, found)
	if err != nil {
		return forge.Issue{}, err
	}
	issue.Comments, err = g.Comments(ctx, number)
	return issue, err
}

func (g *giteaClient) issue(ctx context.Context, found *gitea.Issue) (forge.Issue, error) {
	author, err := g.person(ctx, found.Poster, found.OriginalAuthor)
	if err != nil {
		return forge.Issue{}, err
	}
	events, err := g.timeline(ctx, found.Index)
	if err != nil {
		return forge.Issue{}, err
	}
	issue := forge.Issue{
		Number: int(found.Index), URL: found.HTMLURL, Open: found.State == gitea.StateOpen,
		Title: found.Title, Body: found.Body, Author: author, EditedAt: g.bodyEditedAt(ctx, found),
	}
	added := map[int64]giteaEvent{}
	for _, event := range events {
		switch {
		case event.Type == "change_title":
			issue.EditedAt = later(issue.EditedAt, event.Created)
		case event.Type == "label" && event.Body == "1" && event.ID > added[event.Label.ID].ID:
			added[event.Label.ID] = event
		}
	}
	for _, label := range found.Labels {
		by, err := g.person(ctx, added[label.ID].User, "")
		if err != nil {
			return forge.Issue{}, err
		}
		issue.Labels = append(issue.Labels, forge.Label{Name: label.Name, By: by, At: added[label.ID].Created})
	}
	return issue, nil
}

// A giteaEvent is an entry of a timeline. The type in Gitea's client cannot read one with a label.
type giteaEvent struct {
	ID      int64
	Type    string
	Body    string // "1" if a label was put on
	User    *gitea.User
	Label   struct{ ID int64 }
	Created time.Time `json:"created_at"`
}

// timeline may return an event twice. Asked for no page, some versions give all events and others the
// first page, and none says whether there are more.
func (g *giteaClient) timeline(ctx context.Context, number int64) (all []giteaEvent, _ error) {
	address := fmt.Sprintf("%s/api/v1/repos/%s/%s/issues/%d/timeline?limit=%d", g.web, g.owner, g.name, number, giteaPageSize)
	for page, query := 1, ""; ; page++ {
		var events []giteaEvent
		if err := getJSON(ctx, g.http, address+query, &events); err != nil || len(events) == 0 {
			return all, err
		}
		all = append(all, events...)
		query = fmt.Sprint("&page=", page+1)
	}
}

var revisionTime = regexp.MustCompile(`datetime="([^"]+)"`)

// bodyEditedAt reads the list of revisions behind the issue's page, since the API has none. That list
// is open only in a public repository. Elsewhere, the issue's last change of any kind has to do.
func (g *giteaClient) bodyEditedAt(ctx context.Context, issue *gitea.Issue) (last time.Time) {
	var history struct{ Results json.RawMessage }
	var revisions []struct{ Name string }
	address := fmt.Sprintf("%s/%s/%s/issues/%d/content-history/list?comment_id=0", g.web, g.owner, g.name, issue.Index)
	if getJSON(ctx, g.http, address, &history) != nil || json.Unmarshal(history.Results, &revisions) != nil {
		return lastChange(issue.Created, issue.Updated)
	}
	if len(revisions) < 2 { // the first is the issue as it was opened
		return time.Time{}
	}
	for _, revision := range revisions {
		match := revisionTime.FindStringSubmatch(revision.Name)
		if match == nil {
			return issue.Updated
		}
		at, err := time.Parse(time.RFC3339, strings.ReplaceAll(match[1], "&#43;", "+"))
		if err != nil {
			return issue.Updated
		}
		last = later(last, at)
	}
	return last
}
