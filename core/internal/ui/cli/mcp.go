package cli

import (
	"context"
	"errors"
	"fmt"
	"math"

	"al.essio.dev/pkg/shellescape"
	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/mcp"
)

func (a *app) mcpCommand() *cli.Command {
	command := a.group("mcp", "let another agent write, test and start flows here, as an MCP server", &cli.Command{
		Name: "install", Usage: "give your CLIs the skill for writing flows, and register the server in them",
		UsageText: "hmz mcp install [CLI...] [--dry-run]",
		Flags:     []cli.Flag{toggle("dry-run", "only say what would be written and run")},
		Action:    a.action(0, math.MaxInt, interruptible(inWorkspace(a.mcpInstall))),
	}, &cli.Command{
		Name: "skill", Usage: "print the skill for writing flows, for a CLI that hmz cannot set up", UsageText: "hmz mcp skill",
		Action: a.action(0, 0, func(*cli.Context) error { return a.print(mcp.Skill) }),
	})
	command.UsageText = "hmz mcp\nhmz mcp COMMAND [OPTIONS]"
	command.Description = `Without a command, this serves MCP on stdin and stdout, for the directory that it
starts in. A run that it starts needs a budget, works on its own branch, and has
at most the default grant.`
	command.Action = a.action(0, 0, inWorkspace(a.mcpServe))
	return command
}

func (a *app) mcpServe(c *cli.Context, workspace string) error {
	if isTerminal(a.In) {
		return misused("your CLI starts this server; to register it there, run: hmz mcp install")
	}
	ctx, stop := context.WithCancelCause(c.Context)
	defer stop(nil)
	defer watchSignals(stop).close()
	if mcp.InsideRun() {
		return refused(errors.Join(mcp.ErrInsideRun, mcp.Refuse(ctx, a.In, a.Out)))
	}
	crash.Watch()
	return mcp.Serve(ctx, workspace, a.In, a.Out)
}

func (a *app) mcpInstall(c *cli.Context, workspace string) error {
	if mcp.InsideRun() {
		return refused(mcp.ErrInsideRun)
	}
	clients, err := mcp.Clients(c.Context, workspace, c.Args().Slice())
	if err != nil {
		return refused(err)
	}
	var faults []error
	for _, client := range clients {
		if err := a.setUpClient(c, workspace, client); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", client.Name, err))
		}
	}
	if len(faults) == 0 && !c.Bool("dry-run") {
		a.tell(`Start your CLI anew in a project, and ask it to "write a flow for this and run it tonight".`)
	}
	return errors.Join(faults...)
}

func (a *app) setUpClient(c *cli.Context, workspace string, client mcp.Client) error {
	path, err := client.SkillPath(workspace)
	if err != nil {
		return err
	}
	argv, err := client.Registration()
	if err != nil {
		return err
	}
	command := shellescape.QuoteCommand(argv)
	if c.Bool("dry-run") {
		return a.print(fmt.Sprintf("%s: would write %s\n%[1]s: would run %[3]s\n", client.Name, path, command))
	}
	if err := mcp.WriteSkill(path); err != nil {
		return fmt.Errorf("cannot write the skill: %w", err)
	}
	if err := a.print(fmt.Sprintf("%s: wrote %s\n", client.Name, path)); err != nil {
		return err
	}
	if client.IsRegistered(c.Context) {
		return a.print(fmt.Sprintf("%s: kept its server %q; to replace that, remove it there and install again\n", client.Name, mcp.Name))
	}
	if err := client.Register(c.Context); err != nil {
		return fmt.Errorf("cannot register the server (%w); try it yourself: %s", err, command)
	}
	return a.print(fmt.Sprintf("%s: ran %s\n", client.Name, command))
}
