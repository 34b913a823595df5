package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/flowverse"
)

func (a *app) flowverseCommand() *cli.Command {
	return a.group("flowverse", "manage flowverses, the indexes that flows are installed from",
		&cli.Command{
			Name: "list", Usage: "list the flowverses, or the releases that one offers",
			UsageText: "hmz flowverse list [NAME] [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 1, inWorkspace(a.flowverseList)),
		},
		&cli.Command{
			Name: "add", Usage: "add the index at a git URL, a folder or GitHub's OWNER/REPO",
			UsageText: "hmz flowverse add URL [NAME]",
			Action:    a.action(1, 2, fetching(inWorkspace(a.flowverseAdd))),
		},
		&cli.Command{
			Name: "fetch", Usage: "download one index again, or all; what is installed stays as it is",
			UsageText: "hmz flowverse fetch [NAME]",
			Action:    a.action(0, 1, fetching(a.flowverseFetch)),
		},
		&cli.Command{
			Name: "remove", Usage: "remove a flowverse and the flows installed from it",
			UsageText: "hmz flowverse remove NAME",
			Action:    a.action(1, 1, fetching(a.flowverseRemove)),
		})
}

// fetching wraps a command that runs git. Git runs in a session of its own, so hmz must pass Ctrl-C on.
// A failed fetch exits with 1, and any other error is a refusal.
func fetching(do cli.ActionFunc) cli.ActionFunc {
	return interruptible(func(c *cli.Context) error {
		err := do(c)
		if errors.Is(err, gitrepo.ErrFetch) {
			return err
		}
		return refused(err)
	})
}

func (a *app) flowverseList(c *cli.Context, workspace string) error {
	if c.NArg() > 0 {
		return a.flowverseOffers(c)
	}
	summaries, err := flowverse.Verses(c.Context, workspace)
	if err != nil {
		return err
	}
	rows := table{{"FLOWVERSE", "FLOWS", "OFFERED", "FROM"}}
	for _, s := range summaries {
		offered := "-"
		if s.URL != "" {
			offered = fmt.Sprint(s.Offered)
		}
		rows.add(s.Name, fmt.Sprint(s.Flows), offered, cmp.Or(s.Error, s.URL, s.Path))
	}
	return a.printList(c, summaries, rows)
}

func (a *app) flowverseOffers(c *cli.Context) error {
	offers, err := flowverse.Offers(strings.TrimPrefix(c.Args().First(), "@"))
	if err != nil {
		return refused(err)
	}
	rows := table{{"FLOW", "VERSION", "STATE", "DESCRIPTION"}}
	for _, offer := range offers {
		state := "-"
		switch {
		case offer.Error != "":
			state = "skipped"
		case offer.Installed:
			state = "installed"
		}
		rows.add(offer.Flow, offer.Version, state, cmp.Or(offer.Error, offer.Description))
	}
	return a.printList(c, offers, rows)
}

func (a *app) flowverseAdd(c *cli.Context, workspace string) error {
	name, err := flowverse.Add(c.Context, workspace, c.Args().First(), c.Args().Get(1))
	if err != nil {
		return err
	}
	return a.tellIndex("added", name)
}

func (a *app) flowverseFetch(c *cli.Context) error {
	names, err := flowverse.Fetch(c.Context, strings.TrimPrefix(c.Args().First(), "@"))
	if len(names) == 0 && err == nil {
		a.tell("There is no index to fetch; `hmz flowverse add URL` adds one, and `hmz flowverse fetch official` gets the official one.")
	}
	for _, name := range names {
		err = errors.Join(err, a.tellIndex("fetched", name))
	}
	return err
}

func (a *app) tellIndex(verb, name string) error {
	offers, err := flowverse.Offers(name)
	if err != nil {
		return err
	}
	usable := len(offers)
	for _, offer := range offers {
		if offer.Error != "" {
			usable--
			a.tell("%s: skipped %s", name, offer.Error)
		}
	}
	if len(offers) == 0 {
		a.tell("%s holds no flows/NAME/VERSION/flow.yaml; a repository that is itself a flow runs as: hmz exec -f git+URL", name)
	}
	return a.print(fmt.Sprintf("%s %s; releases: %d; see: hmz flowverse list %[2]s\n", verb, name, usable))
}

func (a *app) flowverseRemove(c *cli.Context) error {
	name := strings.TrimPrefix(c.Args().First(), "@")
	flows, err := flowverse.Remove(c.Context, name)
	if err != nil {
		return err
	}
	if len(flows) > 0 {
		name += ", and with it " + strings.Join(flows, ", ")
	}
	return a.print("removed " + name + "\n")
}
