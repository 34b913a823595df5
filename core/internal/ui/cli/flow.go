package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/flow/flowtest"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/runner"
)

func (a *app) flowCommand() *cli.Command {
	return a.group("flow", "find, read, write and install flows", append([]*cli.Command{
		{
			Name: "list", Usage: "list the project's flows, yours, the shipped and the installed ones",
			UsageText: "hmz flow list [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 0, inWorkspace(a.flowList)),
		},
		{
			Name: "show", Usage: "say what a flow does, what it takes and how to run it",
			UsageText: "hmz flow show FLOW [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(1, 1, interruptible(inWorkspace(a.flowShow))),
		},
		{
			Name: "check", Usage: "look for mistakes in a flow without running it",
			UsageText: "hmz flow check FLOW",
			Action:    a.action(1, 1, interruptible(inWorkspace(a.flowCheck))),
		},
		a.flowTestCommand(),
		{
			Name: "new", Usage: "start a flow and its tests in this project's .hmz/flows, and print its path",
			UsageText: "hmz flow new NAME",
			Action:    a.action(1, 1, inWorkspace(a.flowNew)),
		},
		a.flowAPICommand(),
		a.flowStubsCommand(),
	}, a.flowInstallCommands()...)...)
}

func (a *app) flowList(c *cli.Context, workspace string) error {
	found, err := flowverse.List(workspace)
	if err != nil {
		return err
	}
	entries := each(found, flowverse.Entry.View)
	rows := table{{"FLOW", "FROM", "DESCRIPTION"}}
	for i, entry := range entries {
		switch {
		case errors.Is(found[i].Err, runner.ErrMissing):
			entry.Description = "no runner for " + entry.Language + "; see: hmz flow check " + shellWord(entry.Name)
		case entry.Error != "":
			entry.Description = "broken; see: hmz flow check " + shellWord(entry.Name)
		case entry.Shadowed:
			entry.Description = "(shadowed) " + entry.Description
		}
		rows.add(entry.Name, entry.Verse, entry.Description)
	}
	return a.printList(c, entries, rows)
}

func (a *app) flowShow(c *cli.Context, workspace string) error {
	ref := c.Args().First()
	found, err := new(flowverse.Pins).Find(c.Context, workspace, nil, ref)
	if err != nil {
		return refused(err)
	}
	view := newFlowView(flowverse.Shown(ref), found)
	if c.Bool("json") {
		return a.printJSON(view)
	}
	return a.print(view.String())
}

func (a *app) flowCheck(c *cli.Context, workspace string) error {
	flows, warnings, err := flowverse.Check(c.Context, workspace, c.Args().First())
	for _, warning := range warnings {
		a.tell("hmz flow check: warning: %s", warning)
	}
	if fault, ok := errors.AsType[*interp.Error](err); ok {
		if fault.Trace != "" {
			a.tell("%s", fault.Trace)
		}
		return err
	} else if err != nil {
		return refused(err) // there is no such flow
	}
	if err := flowverse.CheckSkills(flows); err != nil {
		return err
	}
	return a.print(strings.Join(each(flows, func(f *interp.Flow) string { return f.Name + ": ok\n" }), ""))
}

func (a *app) flowNew(c *cli.Context, workspace string) error {
	name := c.Args().First()
	path, err := flowverse.New(workspace, name)
	if err != nil {
		return refused(err)
	}
	if err := a.print(path + "\n"); err != nil {
		return err
	}
	a.tell("Edit it, then: hmz flow check %[1]s && hmz flow test %[1]s", shellWord(name))
	a.tell("To see what a flow can call: hmz flow api")
	return nil
}

func (a *app) flowTestCommand() *cli.Command {
	return &cli.Command{
		Name: "test", Usage: "run a flow's tests, or all the project's, against scripted agents",
		UsageText: "hmz flow test [FLOW] [--only TEXT]",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "only", Usage: "run only the tests whose names contain `TEXT`"}},
		Action:    a.action(0, 1, inWorkspace(a.flowTest)),
	}
}

func (a *app) flowTest(c *cli.Context, workspace string) error {
	files, err := flowverse.Tests(workspace, c.Args().First())
	if err != nil {
		return refused(err)
	}
	var ran, failed int
	for _, file := range files {
		for result := range flowtest.Run(c.Context, workspace, file, c.String("only")) {
			ran++
			if result.Err != nil {
				failed++
			}
			if err := a.print(strings.ReplaceAll(testReport(result), workspace+"/", "")); err != nil {
				return err
			}
		}
	}
	switch {
	case ran == 0:
		return refused(fmt.Errorf("no test's name contains %q", c.String("only")))
	case failed > 0:
		return fmt.Errorf("%d of %d failed", failed, ran)
	}
	return a.print(fmt.Sprintf("%d passed\n", ran))
}

func testReport(result flowtest.Result) string {
	title := strings.TrimSpace(result.Path + " " + result.Name)
	if result.Err == nil {
		return "ok    " + title + "\n"
	}
	lines := []string{"FAIL  " + title, result.Err.Error()}
	// A stack of one call says no more than the message does.
	if fault, ok := errors.AsType[*interp.Error](result.Err); ok && strings.Count(fault.Trace, "\n") > 1 {
		lines = append(lines, fault.Trace)
	}
	const shown = 20
	for _, line := range result.Log[max(0, len(result.Log)-shown):] {
		lines = append(lines, "printed: "+line)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n      ") + "\n"
}
