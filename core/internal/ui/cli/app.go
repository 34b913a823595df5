// Package cli is hmz's command line. A command reads its arguments, calls the
// packages below and prints; [Main] alone turns errors into exit codes.
package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/tui"
)

// An app is one invocation of hmz.
type app struct {
	Streams
	// misuse is what was wrong with the options. The command still starts, so
	// that it can report this as it reports any refusal.
	misuse error
}

// Main runs the command that args name, less the program's own name, and
// returns the exit code. The process should then exit: after a second
// interrupt, a run may still be winding down.
func Main(ctx context.Context, args []string, streams Streams) int {
	a := &app{Streams: streams}
	root := a.root()
	call := arrange(root, args)
	a.misuse = call.misuse
	program := &cli.App{
		Name: root.Name, Usage: root.Usage, UsageText: root.UsageText, Description: root.Description,
		Flags: root.Flags, Commands: root.Subcommands, Action: root.Action,
		Reader: a.In, Writer: a.Out, ErrWriter: a.Err,

		HideHelpCommand:           true,
		DisableSliceFlagSeparator: true,                         // package spec splits lists itself
		ExitErrHandler:            func(*cli.Context, error) {}, // the default one exits
	}
	return a.exit(call, program.RunContext(ctx, call.args))
}

func (a *app) root() *cli.Command {
	root := a.group("hmz", "run flows over coding-agent CLIs",
		a.execCommand(), a.epicCommand(), a.flowCommand(), a.flowverseCommand(), a.accountCommand(), a.secretCommand(),
		a.runtimeCommand(), a.pluginCommand(), a.envCommand(), a.webCommand(), a.mcpCommand(), a.phoneCommand(), a.doctorCommand(),
		a.gcCommand(), a.updateCommand(), a.completionCommand(), a.internalCommand())
	root.Description = `A flow is a short program that gives agents their turns and checks their work.
The record of a run is called an epic. In the examples, CLI stands for a coding
agent that "hmz plugin list" names. To begin:

  hmz                                       # the terminal interface
  hmz plugin list                           # which CLIs hmz can drive here
  hmz flow list                             # which flows there are
  hmz exec -f rlar -a CLI "fix the tests"   # one agent works, another reviews
  hmz epic show                             # what the last run did`
	root.Flags = []cli.Flag{toggle("version", "print the version")}
	root.Action = a.action(0, 0, func(c *cli.Context) error {
		if c.Bool("version") {
			return a.print(fmt.Sprintf("hmz %s\n", version.String()))
		}
		return a.openTUI(c)
	})
	addExamples(root, root.Name)
	return root
}

// group makes a command that only holds others.
func (a *app) group(name, usage string, commands ...*cli.Command) *cli.Command {
	synopsis := "hmz COMMAND [OPTIONS]"
	if name != "hmz" {
		synopsis = "hmz " + name + " COMMAND [OPTIONS]"
	}
	for _, command := range commands {
		command.HideHelpCommand = true // otherwise the word "help" could not be an argument
	}
	return &cli.Command{
		Name: name, Usage: usage, UsageText: synopsis, Subcommands: commands,
		Action: a.action(0, 0, cli.ShowSubcommandHelp),
	}
}

// action runs do if the options were sound and the command got between least
// and most other arguments.
func (a *app) action(least, most int, do cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		switch {
		case a.misuse != nil:
			return a.misuse
		case c.NArg() < least:
			return misused("an argument is missing")
		case c.NArg() > most:
			return misused("unexpected argument %q", c.Args().Get(most))
		}
		a.sweepAfterKills(c)
		return do(c)
	}
}

// inWorkspace hands do the directory that hmz was started in.
func inWorkspace(do func(c *cli.Context, workspace string) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		workspace, err := paths.Workspace(".")
		if err != nil {
			return refused(err)
		}
		return do(c, workspace)
	}
}

// Tree returns hmz's commands, for writing their manual. They cannot be run.
func Tree() *cli.Command { return new(app).root() }

// openTUI opens the terminal interface, or prints help where that could not be drawn.
func (a *app) openTUI(c *cli.Context) error {
	in, _ := a.In.(*os.File)
	out, _ := a.Out.(*os.File)
	if !isTerminal(a.In) || !isTerminal(a.Out) || a.Getenv("TERM") == "dumb" {
		return cli.ShowAppHelp(c)
	}
	return inWorkspace(func(c *cli.Context, workspace string) error {
		crash.Watch()
		farewell, err := tui.Run(c.Context, workspace, in, out)
		if farewell != "" {
			a.tell("%s", farewell)
		}
		return err
	})(c)
}
