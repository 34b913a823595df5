package serve

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/go-github/v84/github"

	"hmz.local/core/internal/env/forge"
)

func githubPull(p *github.PullRequest) forge.Pull {
	pull := forge.Pull{
		Proposal: forge.Proposal{Branch: p.GetHead().GetRef(), Base: p.GetBase().GetRef(), Title: p.GetTitle(), Body: p.GetBody(), Draft: p.GetDraft()},
		Number:   p.GetNumber(), URL: p.GetHTMLURL(), State: p.GetState(), Head: p.GetHead().GetSHA(),
	}
	if p.MergedAt != nil { // a list has no field merged
		pull.State = merged
	}
	return pull
}

func (g *githubClient) FindPull(ctx context.Context, branch string) (*forge.Pull, error) {
	// The filter needs the owner's present name, which the remote lacks if the repository has moved.
	repository, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
	if err != nil {
		return nil, err
	}
	owner, _, _ := strings.Cut(repository.GetFullName(), "/")
	var pulls []forge.Pull
	options := &github.PullRequestListOptions{State: "all", Head: owner + ":" + branch, ListOptions: githubPage}
	for listed, err := range g.api.PullRequests.ListIter(ctx, g.owner, g.name, options) {
		if err != nil {
			return nil, err
		}
		if listed.GetHead().GetRef() == branch && listed.GetHead().GetRepo().GetID() == repository.GetID() {
			pulls = append(pulls, githubPull(listed))
		}
	}
	return preferred(pulls), nil
}

func (g *githubClient) OpenPull(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	proposal := &github.NewPullRequest{Head: &p.Branch, Base: &p.Base, Title: &p.Title, Body: &p.Body, Draft: &p.Draft}
	opened, _, err := g.api.PullRequests.Create(ctx, g.owner, g.name, proposal)
	if err != nil {
		return forge.Pull{}, err
	}
	return githubPull(opened), nil
}

func (g *githubClient) EditPull(ctx context.Context, number int, title, body string) (forge.Pull, error) {
	edited, _, err := g.api.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{Title: &title, Body: &body})
	if err != nil {
		return forge.Pull{}, err
	}
	return githubPull(edited), nil
}

func (g *githubClient) Pull(ctx context.Context, number int) (forge.Pull, error) {
	found, _, err := g.api.PullRequests.Get(ctx, g.owner, g.name, number)
	if err != nil {
		return forge.Pull{}, err
	}
	return withChecksAndReviews(ctx, g, githubPull(found))
}

// reviews returns the texts of the reviews that have been submitted, and their comments on lines.
func (g *githubClient) reviews(ctx context.Context, number int) (all []forge.Comment, _ error) {
	const unsubmitted = "PENDING"
	verdicts := map[string]string{"APPROVED": approved, "CHANGES_REQUESTED": changesRequested}
	reviews := map[int64]*github.PullRequestReview{}
	for review, err := range g.api.PullRequests.ListReviewsIter(ctx, g.owner, g.name, number, &githubPage) {
		if err != nil {
			return nil, err
		}
		reviews[review.GetID()] = review
		text := forge.Comment{
			ID: fmt.Sprint("review:", review.GetID()), URL: review.GetHTMLURL(), At: review.GetSubmittedAt().Time,
			Body: review.GetBody(), Verdict: verdicts[review.GetState()],
		}
		if review.GetState() == unsubmitted || text.Body == "" && text.Verdict == "" {
			continue
		}
		text.Author, err = g.people.named(ctx, review.GetUser().GetLogin())
		if err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	for c, err := range g.api.PullRequests.ListCommentsIter(ctx, g.owner, g.name, number, &github.PullRequestListCommentsOptions{ListOptions: githubPage}) {
		if err != nil {
			return nil, err
		}
		review := reviews[c.GetPullRequestReviewID()]
		if review.GetState() == unsubmitted {
			continue
		}
		author, err := g.people.named(ctx, c.GetUser().GetLogin())
		if err != nil {
			return nil, err
		}
		all = append(all, forge.Comment{
			ID: fmt.Sprint("line:", c.GetID()), URL: c.GetHTMLURL(), At: later(c.GetCreatedAt().Time, review.GetSubmittedAt().Time), Author: author,
			Body: c.GetBody(), Path: c.GetPath(), Line: cmp.Or(c.GetLine(), c.GetOriginalLine()),
		})
	}
	return all, nil
}
