package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/flow/flowverse"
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
			UsageText: "hmz flow install [@FLOWVERSE/][OWNER/]NAME[@VERSION] [--yes] [--json]", Flags: []cli.Flag{widenFlag(), jsonFlag()},
			Action: a.action(1, 1, fetching(a.flowInstall)),
		},
		{
			Name: "update", Usage: "move an installed flow, or all, to the newest release in the fetched index",
			UsageText: "hmz flow update [FLOW] [--yes] [--json]", Flags: []cli.Flag{widenFlag(), jsonFlag()},
			Action: a.action(0, 1, fetching(a.flowUpdate)),
		},
		{
			Name: "uninstall", Usage: "remove an installed flow, unless another needs it",
			UsageText: "hmz flow uninstall FLOW",
			Action:    a.action(1, 1, fetching(a.flowUninstall)),
		},
	}
}

func widenFlag() cli.Flag {
	return toggle("yes", "accept a release that asks for more than the installed one")
}

// consent shows what would become wider, and asks the person at the terminal.
func (a *app) consent(c *cli.Context) flowverse.Consent {
	return func(wider []flowverse.Change) error {
		if c.Bool("yes") {
			return nil
		}
		var names []string
		for _, change := range wider {
			names = append(names, change.Ref+" "+change.Version)
			a.tell("%s", section(change.Ref+" "+change.Version+" asks for more than "+change.From, widerTable(change)))
		}
		what := strings.Join(names, " and ")
		if !isTerminal(a.In) {
			return fmt.Errorf("%s was not installed, since it asks for more; to accept that, run this again with --yes", what)
		}
		answer, err := a.prompt("Install "+what+"? [y/N]", false)
		if err != nil {
			return err
		}
		if !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
			return fmt.Errorf("%s was not installed; the release that you had stays", what)
		}
		return nil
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
	changes, err := flowverse.Install(c.Context, c.Args().First(), a.consent(c))
	if len(changes) == 0 && err == nil {
		a.tell("That release is installed already.")
	}
	return a.printChanges(c, changes, err)
}

func (a *app) flowUpdate(c *cli.Context) error {
	changes, held, err := flowverse.Update(c.Context, c.Args().First(), a.consent(c))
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
	var asks table
	for _, ask := range change.Asks {
		addAsk(&asks, ask, "")
	}
	return title + section("It asks for", asks.String()) + section("This is wider than in "+change.From, widerTable(change))
}

func widerTable(change flowverse.Change) string {
	var wider table
	for _, ask := range change.Asks {
		if ask.Wider {
			addAsk(&wider, ask, "(before: "+cmp.Or(ask.Was, "not asked")+")")
		}
	}
	return wider.String()
}

// addAsk lists an ask as the flow declares it, and below that in plain words.
func addAsk(to *table, ask flowverse.Ask, remark string) {
	to.add(ask.Flow, ask.Kind, ask.Name, ask.Text, remark)
	for _, sentence := range ask.Explain() {
		to.add("", "", "", sentence)
	}
}

func (a *app) flowUninstall(c *cli.Context) error {
	ref, err := flowverse.Uninstall(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	return a.print("uninstalled " + ref + "\n")
}
