package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/flowverse"
)

func (a *app) flowInstallCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "fork", Usage: "copy a flow into this project's .hmz/flows, and print its path",
			UsageText: "hmz flow fork FLOW [NAME]",
			Action:    a.action(1, 2, inWorkspace(a.flowFork)),
		},
		{
			Name: "install", Usage: "install a flow and its dependencies from a flowverse",
			UsageText: "hmz flow install [@FLOWVERSE/][OWNER/]NAME[@VERSION] [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(1, 1, fetching(a.flowInstall)),
		},
		{
			Name: "update", Usage: "move an installed flow, or all, to the newest release in the fetched index",
			UsageText: "hmz flow update [FLOW] [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 1, fetching(a.flowUpdate)),
		},
		{
			Name: "uninstall", Usage: "remove an installed flow that no other needs",
			UsageText: "hmz flow uninstall FLOW",
			Action:    a.action(1, 1, fetching(a.flowUninstall)),
		},
	}
}

func (a *app) flowFork(c *cli.Context, workspace string) error {
	path, err := flowverse.Fork(workspace, c.Args().First(), c.Args().Get(1))
	if err != nil {
		return refused(err)
	}
	return a.print(path + "\n")
}

func (a *app) flowInstall(c *cli.Context) error {
	changes, err := flowverse.Install(c.Context, c.Args().First())
	if len(changes) == 0 && err == nil {
		a.tell("That release is installed already.")
	}
	return a.printChanges(c, changes, err)
}

func (a *app) flowUpdate(c *cli.Context) error {
	changes, held, err := flowverse.Update(c.Context, c.Args().First())
	for _, reason := range held {
		a.tell("%v", reason)
	}
	if len(changes)+len(held) == 0 && err == nil {
		a.tell("Nothing is newer; `hmz flowverse fetch` renews the indexes.")
	}
	return a.printChanges(c, changes, err)
}

// printChanges also prints those that were made before a failure.
func (a *app) printChanges(c *cli.Context, changes []flowverse.Change, err error) error {
	switch {
	case len(changes) == 0 && err != nil:
		return err
	case c.Bool("json"):
		return errors.Join(err, a.printJSON(append([]flowverse.Change{}, changes...)))
	}
	return errors.Join(err, a.print(strings.Join(each(changes, changeReport), "\n")))
}

func changeReport(change flowverse.Change) string {
	title := fmt.Sprintf("installed %s %s\n", change.Ref, change.Version)
	if change.From != "" {
		title = fmt.Sprintf("updated %s from %s to %s\n", change.Ref, change.From, change.Version)
	}
	var asks, wider table
	for _, ask := range change.Asks {
		asks.add(ask.Flow, ask.Kind, ask.Name, ask.Text)
		if ask.Wider {
			wider.add(ask.Flow, ask.Kind, ask.Name, ask.Text, "(before: "+cmp.Or(ask.Was, "not asked")+")")
		}
	}
	return title + section("It asks for", asks.String()) + section("This is wider than in "+change.From, wider.String())
}

func (a *app) flowUninstall(c *cli.Context) error {
	ref, err := flowverse.Uninstall(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	return a.print("uninstalled " + ref + "\n")
}
