package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/reopen"
)

func (a *app) openCommand() *cli.Command {
	return &cli.Command{
		Name: "open", Usage: "open the CLI's own interface on a role's last conversation",
		UsageText: "hmz epic open [EPIC] [ROLE]",
		Description: epicArgument + ` ROLE may be left out if only one
has a conversation. The CLI runs with no fence, and the epic stays as it is.`,
		Action: a.action(0, 2, inWorkspace(a.epicOpen)),
	}
}

func (a *app) epicOpen(c *cli.Context, workspace string) error {
	run, role, err := epicAndRole(workspace, c.Args().Slice())
	if err != nil {
		return refused(err)
	}
	visit, err := reopen.Prepare(c.Context, workspace, run, role)
	if err != nil {
		return refused(err)
	}
	defer visit.Close()
	if !isTerminal(a.In) || !isTerminal(a.Out) {
		return refused(errors.New("the CLI's interface needs a terminal; from a script, use `hmz epic continue`"))
	}

	// The terminal sends these two to the CLI as well, which decides what they mean.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cmd, release, err := visit.Command(ctx, func(note string) { a.tell("hmz epic open: %s", note) })
	if err != nil {
		return refused(err)
	}
	defer release()
	if err := visit.Restore(); err != nil {
		return refused(err)
	}
	a.tell("hmz epic open: %s opens the conversation of %s in %s, with no fence and no budget", visit.Agent.Adapter.Name, visit.Agent.Role, visit.Dir)
	a.tell("hmz epic open: who pays: %s", visit.Payer)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.In, a.Out, a.Err
	err = cmd.Run()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return &statusError{status: exitSignal + int(status.Signal())}
		}
		return &statusError{status: ended.ExitCode()}
	}
	return err
}

// epicAndRole reads the arguments. One alone is a role of the newest epic if it is a role's whole name, or fits no epic.
func epicAndRole(workspace string, args []string) (run epic.Summary, role string, err error) {
	if len(args) == 2 {
		run, err = epic.Find(workspace, args[0])
		return run, args[1], err
	}
	newest, err := epic.Find(workspace, "")
	if len(args) == 0 {
		return newest, "", err
	}
	var roles []string
	for _, agent := range newest.Began.Agents {
		roles = append(roles, agent.Role)
	}
	word := args[0]
	if slices.Contains(roles, word) {
		return newest, word, nil
	}
	run, err = epic.Find(workspace, word)
	switch {
	case err == nil || len(roles) == 0:
		return run, "", err
	case slices.ContainsFunc(roles, func(role string) bool { return strings.HasPrefix(role, word) }):
		return newest, word, nil
	}
	return run, "", fmt.Errorf("%w; the roles of the newest epic are: %s", err, strings.Join(roles, ", "))
}
