package serve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"hmz.local/core/internal/env/forge"
	"hmz.local/sdk/plugin/failure"
)

var giteaDraft = draftMarks{"WIP:", "[WIP]"}

func giteaPull(p *gitea.PullRequest) forge.Pull {
	pull := forge.Pull{Number: int(p.Index), URL: p.HTMLURL, State: string(p.State)}
	pull.Title, pull.Draft = giteaDraft.cut(p.Title)
	pull.Body = p.Body
	if p.Head != nil && p.Base != nil {
		pull.Branch, pull.Base, pull.Head = p.Head.Name, p.Base.Ref, p.Head.Sha
	}
	if p.HasMerged {
		pull.State = merged
	}
	return pull
}

// isFromBranch leaves out a fork's branch of the same name. It goes by the label, because the ref
// changes once the branch is deleted.
func isFromBranch(p *gitea.PullRequest, branch string) bool {
	return p.Head != nil && p.Base != nil && p.Head.RepoID == p.Base.RepoID && p.Head.Name == branch
}

// FindPull reads lists, newest first, because Gitea cannot filter them by branch.
func (g *giteaClient) FindPull(ctx context.Context, branch string) (*forge.Pull, error) {
	const mostClosed = 500
	for _, state := range []gitea.StateType{gitea.StateOpen, gitea.StateClosed} {
		seen := 0
		for listed, err := range giteaPages(func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
			return g.api(ctx).ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{ListOptions: page, State: state})
		}) {
			seen++
			switch {
			case err != nil:
				return nil, err
			case listed != nil && isFromBranch(listed, branch):
				return new(giteaPull(listed)), nil
			case state == gitea.StateClosed && seen == mostClosed:
				return g.findOldPull(ctx, branch)
			}
		}
	}
	return nil, nil
}

// findOldPull finds a pull request of any age, but only one into the default branch.
func (g *giteaClient) findOldPull(ctx context.Context, branch string) (*forge.Pull, error) {
	about, err := g.About(ctx)
	if err != nil {
		return nil, err
	}
	found, _, err := g.api(ctx).GetPullRequestByBaseHead(g.owner, g.name, about.DefaultBranch, branch)
	if failure.KindOf(err) == failure.NotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return new(giteaPull(found)), nil
}

func (g *giteaClient) OpenPull(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	options := gitea.CreatePullRequestOption{Head: p.Branch, Base: p.Base, Title: giteaDraft.put(p.Title, p.Draft), Body: p.Body}
	opened, _, err := g.api(ctx).CreatePullRequest(g.owner, g.name, options)
	if err != nil {
		return forge.Pull{}, err
	}
	return giteaPull(opened), nil
}

func (g *giteaClient) EditPull(ctx context.Context, number int, title, body string) (forge.Pull, error) {
	before, _, err := g.api(ctx).GetPullRequest(g.owner, g.name, int64(number))
	if err != nil {
		return forge.Pull{}, err
	}
	options := gitea.EditPullRequestOption{Title: giteaDraft.put(title, giteaPull(before).Draft), Body: &body}
	edited, _, err := g.api(ctx).EditPullRequest(g.owner, g.name, int64(number), options)
	if err != nil {
		return forge.Pull{}, err
	}
	return giteaPull(edited), nil
}

func (g *giteaClient) Pull(ctx context.Context, number int) (forge.Pull, error) {
	found, _, err := g.api(ctx).GetPullRequest(g.owner, g.name, int64(number))
	if err != nil {
		return forge.Pull{}, err
	}
	return withChecksAndReviews(ctx, g, giteaPull(found))
}

func (g *giteaClient) reviews(ctx context.Context, number int) (all []forge.Comment, _ error) {
	verdicts := map[gitea.ReviewStateType]string{gitea.ReviewStateApproved: approved, gitea.ReviewStateRequestChanges: changesRequested}
	for review, err := range giteaPages(func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return g.api(ctx).ListPullReviews(g.owner, g.name, int64(number), gitea.ListPullReviewsOptions{ListOptions: page})
	}) {
		if err != nil {
			return nil, err
		}
		if review.State == gitea.ReviewStatePending || review.State == gitea.ReviewStateRequestReview {
			continue
		}
		text := forge.Comment{ID: fmt.Sprint("review:", review.ID), URL: review.HTMLURL, At: review.Submitted, Body: review.Body}
		text.Author, err = g.person(ctx, review.Reviewer, "")
		if err != nil {
			return nil, err
		}
		if !review.Dismissed {
			text.Verdict = verdicts[review.State]
		}
		if text.Body != "" || text.Verdict != "" {
			all = append(all, text)
		}
		lines, err := g.lineComments(ctx, int64(number), review)
		if err != nil {
			return nil, err
		}
		all = append(all, lines...)
	}
	return all, nil
}

func (g *giteaClient) lineComments(ctx context.Context, number int64, review *gitea.PullReview) (all []forge.Comment, _ error) {
	if review.CodeCommentsCount == 0 {
		return nil, nil
	}
	listed, _, err := g.api(ctx).ListPullReviewComments(g.owner, g.name, number, review.ID)
	if err != nil {
		return nil, err
	}
	// Gitea gives them in no order.
	slices.SortFunc(listed, func(a, b *gitea.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	for _, c := range listed {
		author, err := g.person(ctx, c.Reviewer, "")
		if err != nil {
			return nil, err
		}
		all = append(all, forge.Comment{
			ID: fmt.Sprint("line:", c.ID), URL: c.HTMLURL, At: later(c.Created, review.Submitted), Author: author,
			Body: c.Body, Path: c.Path, Line: int(cmp.Or(c.LineNum, c.OldLineNum)),
		})
	}
	return all, nil
}

// checks returns the latest status of each name. A check's ID has the commit, by which Log finds the job.
func (g *giteaClient) checks(ctx context.Context, commit string) (checks []forge.Check, _ error) {
	if commit == "" {
		return nil, nil
	}
	latest := map[string]*gitea.Status{}
	for status, err := range giteaPages(func(page gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
		return g.api(ctx).ListStatuses(g.owner, g.name, commit, gitea.ListStatusesOption{ListOptions: page})
	}) {
		if err != nil {
			return nil, err
		}
		if before := latest[status.Context]; before == nil || status.ID > before.ID {
			latest[status.Context] = status
		}
	}
	for _, status := range latest {
		check := forge.Check{
			ID: fmt.Sprintf("status:%s:%d", commit, status.ID), Name: status.Context, State: statusState(string(status.State)),
			Summary: status.Description, URL: status.TargetURL,
		}
		if strings.HasPrefix(check.URL, "/") { // as Gitea's own Actions give it
			check.URL = (&url.URL{Scheme: g.web.Scheme, Host: g.web.Host}).String() + check.URL
		}
		checks = append(checks, check)
	}
	return sortChecks(checks), nil
}

// statusState reads the state of a commit status, for which GitHub and Gitea have the same words.
func statusState(state string) string {
	switch state {
	case "success", "skipped":
		return passed
	case "pending":
		return pending
	}
	return failed
}

func (g *giteaClient) Log(ctx context.Context, check forge.Check) (string, error) {
	log, err := g.jobLog(ctx, check)
	if err != nil && !isWithheld(err) && failure.KindOf(err) != failure.Limit {
		return "", err
	}
	if len(log) == 0 {
		return describeCheck(check)
	}
	return endOf(bytes.NewReader(log))
}

// jobLog returns the log of the job of Gitea Actions whose page the check links to, or nil.
func (g *giteaClient) jobLog(ctx context.Context, check forge.Check) ([]byte, error) {
	const runsPath = "/actions/runs/"
	_, page, isJob := strings.Cut(check.URL, runsPath)
	commit, _, _ := strings.Cut(strings.TrimPrefix(check.ID, "status:"), ":")
	if !isJob {
		return nil, nil
	}
	runs, _, err := g.api(ctx).ListRepoActionRuns(g.owner, g.name, gitea.ListRepoActionRunsOptions{ListOptions: gitea.ListOptions{PageSize: giteaPageSize}, HeadSHA: commit})
	if err != nil {
		return nil, err
	}
	runPage, _, _ := strings.Cut(page, "/")
	for _, run := range runs.WorkflowRuns {
		if run.HeadSha != commit || !strings.HasSuffix(run.HTMLURL, runsPath+runPage) {
			continue
		}
		for job, err := range giteaPages(func(page gitea.ListOptions) ([]*gitea.ActionWorkflowJob, *gitea.Response, error) {
			list, answer, err := g.api(ctx).ListRepoActionRunJobs(g.owner, g.name, run.ID, gitea.ListRepoActionJobsOptions{ListOptions: page})
			if err != nil {
				return nil, nil, err
			}
			answer.Header.Set("X-Total-Count", fmt.Sprint(list.TotalCount)) // this list has its length in its body
			return list.Jobs, answer, nil
		}) {
			if err != nil {
				return nil, err
			}
			if strings.HasSuffix(job.HTMLURL, runsPath+page) {
				log, _, err := g.api(ctx).GetRepoActionJobLogs(g.owner, g.name, job.ID)
				return log, err
			}
		}
	}
	return nil, nil
}
