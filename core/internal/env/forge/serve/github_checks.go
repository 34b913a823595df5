package serve

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v84/github"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/forge"
)

const checkRunPrefix = "run:"

// checks returns a commit's check runs, and the latest commit status of each name.
func (g *githubClient) checks(ctx context.Context, commit string) (checks []forge.Check, _ error) {
	options := &github.ListCheckRunsOptions{Filter: new("latest"), ListOptions: githubPage}
	runs, err := collect(g.api.Checks.ListCheckRunsForRefIter(ctx, g.owner, g.name, commit, options))
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		// Two workflows may each have a job of one name, so only a cancelled run gives way to a newer one.
		replaces := func(other *github.CheckRun) bool {
			return other.GetName() == run.GetName() && other.GetID() > run.GetID()
		}
		if run.GetConclusion() == "cancelled" && slices.ContainsFunc(runs, replaces) {
			continue
		}
		checks = append(checks, forge.Check{
			ID: fmt.Sprint(checkRunPrefix, run.GetID()), Name: run.GetName(), State: checkRunState(run),
			Summary: cmp.Or(run.GetOutput().GetTitle(), run.GetConclusion()), URL: run.GetHTMLURL(),
		})
	}
	seen := map[string]bool{}
	for status, err := range g.api.Repositories.ListStatusesIter(ctx, g.owner, g.name, commit, &githubPage) {
		if err != nil {
			return nil, err
		}
		if seen[status.GetContext()] { // the newest come first
			continue
		}
		seen[status.GetContext()] = true
		checks = append(checks, forge.Check{
			ID: fmt.Sprint("status:", status.GetID()), Name: status.GetContext(), State: statusState(status.GetState()),
			Summary: status.GetDescription(), URL: status.GetTargetURL(),
		})
	}
	return sortChecks(checks), nil
}

func checkRunState(run *github.CheckRun) string {
	switch {
	case run.GetStatus() != "completed":
		return pending
	case slices.Contains([]string{"success", "neutral", "skipped"}, run.GetConclusion()):
		return passed
	}
	return failed
}

func (g *githubClient) Log(ctx context.Context, check forge.Check) (string, error) {
	digits, isRun := strings.CutPrefix(check.ID, checkRunPrefix)
	id, err := strconv.ParseInt(digits, 10, 64)
	if !isRun || err != nil {
		return describeCheck(check)
	}
	run, _, err := g.api.Checks.GetCheckRun(ctx, g.owner, g.name, id)
	if err != nil {
		return "", err
	}
	if run.GetApp().GetSlug() == "github-actions" { // a job has the id of its check run
		address, _, err := g.api.Actions.GetWorkflowJobLogs(ctx, g.owner, g.name, id, 1)
		if err != nil && !isWithheld(err) {
			return "", err
		}
		if log := g.download(ctx, address); log != "" {
			return log, nil
		}
	}
	said := []string{run.GetOutput().GetSummary(), run.GetOutput().GetText()}
	for note, err := range g.api.Checks.ListCheckRunAnnotationsIter(ctx, g.owner, g.name, id, &githubPage) {
		if err != nil {
			return "", err
		}
		said = append(said, fmt.Sprintf("%s:%d: %s: %s", note.GetPath(), note.GetStartLine(), note.GetAnnotationLevel(), note.GetMessage()))
	}
	return describeCheck(check, said...)
}

// download returns the end of a log, or "" if it cannot be had. The log lies on another host under a
// signed address, so this request has no token.
func (g *githubClient) download(ctx context.Context, address *url.URL) string {
	const patience = 5 * time.Minute
	if address == nil || address.Scheme != g.transport.api.Scheme || !settings.GuardsToken(address) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return ""
	}
	answer, err := g.transport.next.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return ""
	}
	log, _ := endOf(answer.Body) // it is "" after an error
	return log
}
