package cli

import "github.com/urfave/cli/v2"

func (a *app) anchorCommand() *cli.Command {
	return a.group("anchor", "links to other machines", a.anchorServeCommand(), a.rendezvousCommand())
}
