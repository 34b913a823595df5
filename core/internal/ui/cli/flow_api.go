package cli

import (
	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/stubs"
)

func (a *app) flowAPICommand() *cli.Command {
	return &cli.Command{
		Name: "api", Usage: "print all that a Starlark flow can call, or the part about one name, such as exec or re",
		UsageText: "hmz flow api [NAME]",
		Action:    a.action(0, 1, a.flowAPI),
	}
}

func (a *app) flowAPI(c *cli.Context) error {
	if c.NArg() == 0 {
		return a.print(stubs.Text)
	}
	text, err := stubs.About(c.Args().First())
	if err != nil {
		return refused(err)
	}
	return a.print(text)
}

func (a *app) flowStubsCommand() *cli.Command {
	return &cli.Command{
		Name: "stubs", Usage: "write the type stubs that give editors completion into this project's .hmz/flows, and print their path",
		UsageText: "hmz flow stubs",
		Action:    a.action(0, 0, inWorkspace(a.flowStubs)),
	}
}

func (a *app) flowStubs(_ *cli.Context, workspace string) error {
	path, err := flowverse.WriteStubs(workspace)
	if err != nil {
		return err
	}
	if err := a.print(path + "\n"); err != nil {
		return err
	}
	a.tell("In an editor that uses Pyright, open *.star files as Python, and put `# type: (Context) -> object` after `def main(ctx):`.")
	return nil
}
