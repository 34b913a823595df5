package cli

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/overview"
	"hmz.local/core/internal/ui/progress"
)

const epicArgument = `EPIC is a run's name, its start, or the hex digits at its end. The default is the
newest run in this directory.`

func (a *app) epicCommand() *cli.Command {
	return a.group("epic", "look at runs, and steer those that are running", append([]*cli.Command{
		{
			Name: "list", Usage: "list this directory's runs, newest first",
			UsageText: "hmz epic list [--all] [--limit N] [--json]",
			Flags: []cli.Flag{
				toggle("all", "list the runs of every directory"),
				&cli.StringFlag{Name: "limit", Usage: "list only the newest `N`"},
				jsonFlag(),
			},
			Action: a.action(0, 0, inWorkspace(a.epicList)),
		},
		{
			Name: "show", Usage: "say what a run was given, what it changed, and how it ended",
			UsageText: "hmz epic show [EPIC] [--effects] [--json]", Description: epicArgument,
			Flags:  []cli.Flag{toggle("effects", "list the steps that it finished, such as turns and commands, numbered for --redo"), jsonFlag()},
			Action: a.action(0, 1, withEpicHere(a.epicShow)),
		},
		a.continueCommand(), a.openCommand(), a.prCommand(), a.traceCommand(),
		{
			Name: "log", Usage: "print what happened in a run, step by step",
			UsageText: "hmz epic log [-f] [--tail N] [--item NAME] [--details] [EPIC] [--json]", Description: epicArgument + " With -f, one that is running comes first.",
			Flags: []cli.Flag{
				&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on printing until the run ends", DisableDefaultText: true},
				&cli.StringFlag{Name: "tail", Usage: "begin with the last `N` events"},
				&cli.StringFlag{Name: "item", Usage: "print only the item of work or the phase with this `NAME`"},
				detailsFlag(),
				toggle("json", "print the events as hmz exec --json does"),
			},
			Action: a.action(0, 1, func(c *cli.Context) error {
				if c.Bool("follow") {
					return inWorkspace(a.epicFollow)(c)
				}
				return withEpic(a.epicLog)(c)
			}),
		},
	}, slices.Concat(a.checkpointCommands(), a.liveCommands(), a.exportCommands())...)...)
}

func withEpic(do func(*cli.Context, epic.Summary) error) cli.ActionFunc {
	return inWorkspace(func(c *cli.Context, workspace string) error {
		summary, err := epic.Find(workspace, c.Args().First())
		if err != nil {
			return refused(err)
		}
		return do(c, summary)
	})
}

func (a *app) epicList(c *cli.Context, workspace string) error {
	limit, err := limitOf(c, "limit")
	if err != nil {
		return err
	}
	if c.Bool("all") {
		workspace = ""
	}
	epics, _, err := epic.Page(epic.Query{Workspace: workspace, Limit: limit})
	if err != nil {
		return err
	}
	switch {
	case c.Bool("json"):
		return a.printJSON(epicViews(c.Context, epics))
	case len(epics) > 0:
		return a.print(epicTable(epicViews(c.Context, epics), c.Bool("all")))
	case c.Bool("all"):
		a.tell(`No epics yet. "hmz exec" starts a run; "hmz flow list" shows the flows.`)
	default:
		a.tell(`No epics in this directory. "hmz exec" starts a run; --all lists those of others.`)
	}
	return nil
}

func (a *app) epicShow(c *cli.Context, workspace string, summary epic.Summary) error {
	if c.Bool("effects") {
		return a.epicEffects(c, summary)
	}
	status := statusOf(c.Context, summary)
	whole := overview.Of(c.Context, summary)
	details := epicDetails{
		epicView: newEpicView(summary, status), Live: status, Shares: append([]event.Share{}, summary.Shares()...),
		Total: whole.Total, Chain: whole.Chain, ContinuedBy: whole.ContinuedBy, python: summary.Python,
	}
	details.PullRequest = whole.PullRequest
	limit := progress.BoardItems
	if c.Bool("json") {
		limit = 0
	}
	var err error
	if details.Board, err = board.Read(summary.Dir, limit); err != nil {
		a.tell("hmz epic show: %v", err) // the summary is still worth having
	}
	details.Changes = a.changesOf(c.Context, workspace, summary)
	if !summary.EndedAt.IsZero() {
		if last, err := live.Before(summary.Dir, live.End, 1); err != nil {
			a.tell("hmz epic show: %v", err) // the summary is still worth having
		} else if len(last) > 0 && last[0].Ending != nil {
			details.Value = last[0].Ending.Value
			details.Trace = last[0].Ending.Trace
		}
	}
	if c.Bool("json") {
		return a.printJSON(details)
	}
	return a.print(details.String())
}

// epicEffects lists the journal by the numbers that --redo takes.
func (a *app) epicEffects(c *cli.Context, summary epic.Summary) error {
	if !journal.Exists(summary.Dir) {
		return refused(fmt.Errorf("%s has no journal; `hmz epic log` shows what it did", summary.Name))
	}
	history, err := journal.Read(summary.Dir)
	if err != nil {
		return refused(err)
	}
	rows := table{{"N", "EFFECT", "ENDED", "ABOUT", "WHERE"}}
	for _, entry := range history.Entries() {
		ended := "ok"
		if entry.Error != nil {
			ended = string(entry.Error.Kind)
		}
		rows.add(strconv.Itoa(entry.Number), entry.Op, ended, progress.Line(entry.About, proseWidth), entry.Where)
	}
	return a.printList(c, history.Entries(), rows)
}
