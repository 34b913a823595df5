package serve

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"

	"hmz.local/core/internal/env/forge"
)

// giteaPageSize is the most that Gitea gives by default.
const giteaPageSize = 50

// A giteaClient asks Gitea or Forgejo.
type giteaClient struct {
	sdk         *gitea.Client
	http        *http.Client
	web         *url.URL
	owner, name string
	people      people
}

func newGitea(server forge.Server, web *url.URL) (*giteaClient, error) {
	g := &giteaClient{http: newTransport(server, web).client(), web: web}
	g.owner, g.name, _ = strings.Cut(server.Repository, "/")
	g.people.mayWrite = g.mayWrite
	var err error
	// The server's version is not asked for, since Forgejo numbers its own differently.
	g.sdk, err = gitea.NewClient(server.URL, gitea.SetHTTPClient(g.http), gitea.SetGiteaVersion(""))
	return g, err
}

// api returns Gitea's own client, which takes its context in this way.
func (g *giteaClient) api(ctx context.Context) *gitea.Client {
	g.sdk.SetContext(ctx)
	return g.sdk
}

// giteaPages yields a whole list. Some lists link to their next page, and others only say how long they are.
func giteaPages[T any](fetch func(gitea.ListOptions) ([]T, *gitea.Response, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, seen := 1, 0; ; page++ {
			items, answer, err := fetch(gitea.ListOptions{Page: page, PageSize: giteaPageSize})
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			seen += len(items)
			total, _ := strconv.Atoi(answer.Header.Get("X-Total-Count"))
			if len(items) == 0 || answer.NextPage == 0 && seen >= total {
				return
			}
		}
	}
}

func (g *giteaClient) About(ctx context.Context) (forge.About, error) {
	repository, _, err := g.api(ctx).GetRepo(g.owner, g.name)
	if err != nil {
		return forge.About{}, err
	}
	about := forge.About{Name: repository.FullName, URL: repository.HTMLURL, DefaultBranch: repository.DefaultBranch}
	user, _, err := g.api(ctx).GetMyUserInfo()
	if err == nil {
		about.User = user.UserName
	} else if !isWithheld(err) {
		return forge.About{}, err
	}
	return about, nil
}

func (g *giteaClient) Comments(ctx context.Context, number int) (comments []forge.Comment, _ error) {
	for listed, err := range giteaPages(func(page gitea.ListOptions) ([]*gitea.Comment, *gitea.Response, error) {
		return g.api(ctx).ListIssueComments(g.owner, g.name, int64(number), gitea.ListIssueCommentOptions{ListOptions: page})
	}) {
		if err != nil {
			return nil, err
		}
		comment := giteaComment(listed)
		comment.Author, err = g.person(ctx, listed.Poster, listed.OriginalAuthor)
		if err != nil {
			return nil, err
		}
		comments = append(comments, comment)
	}
	return sortComments(comments), nil
}

func (g *giteaClient) AddComment(ctx context.Context, number int, text string) (forge.Comment, error) {
	added, _, err := g.api(ctx).CreateIssueComment(g.owner, g.name, int64(number), gitea.CreateIssueCommentOption{Body: text})
	if err != nil {
		return forge.Comment{}, err
	}
	comment := giteaComment(added)
	comment.Author, _ = g.person(ctx, added.Poster, "") // the comment is there, so an error would mislead
	return comment, nil
}

func giteaComment(c *gitea.Comment) forge.Comment {
	return forge.Comment{ID: fmt.Sprint("comment:", c.ID), URL: c.HTMLURL, At: c.Created, Body: c.Body}
}
