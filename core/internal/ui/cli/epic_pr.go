package cli

import "github.com/urfave/cli/v2"

func (a *app) prCommand() *cli.Command { return &cli.Command{Name: "pr"} }
