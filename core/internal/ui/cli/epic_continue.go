package cli

import "github.com/urfave/cli/v2"

func (a *app) continueCommand() *cli.Command { return &cli.Command{Name: "continue"} }
