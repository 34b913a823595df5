package cli

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/env/forge/safegit"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/action"
	"hmz.local/core/internal/run/pullrequest"
	"hmz.local/core/internal/ui/progress"
)

func (a *app) prCommand() *cli.Command {
	return &cli.Command{
		Name: "pr", Usage: "push a run's work, and open or update its pull request",
		UsageText: "hmz epic pr [EPIC] [--draft] [--base BRANCH] [--branch NAME] [--json]",
		Description: epicArgument + `

It prints the pull request's address, and is safe to repeat. A run that did not finish
opens a draft. Nothing is merged, and no commit on the server is overwritten.`,
		Flags: []cli.Flag{
			toggle("draft", "open it as a draft"),
			&cli.StringFlag{Name: "base", Usage: "ask to merge into `BRANCH`, and not into the one that the run began from"},
			&cli.StringFlag{Name: "branch", Usage: "push to the server's branch `NAME`, as when the first pull request is merged or closed"},
			jsonFlag(),
		},
		Action: a.action(0, 1, interruptible(withEpicHere(a.epicPullRequest))),
	}
}

func (a *app) epicPullRequest(c *cli.Context, workspace string, summary epic.Summary) error {
	for _, flag := range []string{"base", "branch"} {
		if err := safegit.CheckBranch(c.String(flag)); c.IsSet(flag) && err != nil {
			return misused("--%s: %w", flag, err)
		}
	}
	options := pullrequest.Options{Base: c.String("base"), Branch: c.String("branch"), Draft: c.Bool("draft")}
	r, err := action.PullRequest(c.Context, workspace, summary, options)
	if _, isRefusal := errors.AsType[pullrequest.RefusalError](err); isRefusal {
		return refused(err)
	}
	if err != nil && r.LocalBranch != "" {
		return fmt.Errorf("%w\nThe work stays on its local branch %s, and `hmz epic pr %s` tries again", err, r.LocalBranch, summary.Name)
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return a.printJSON(r.View())
	}
	for _, note := range r.Notes {
		a.tell("hmz epic pr: %s", progress.Line(note, cellWidth))
	}
	return a.print(progress.Line(r.URL, cellWidth) + "\n")
}
