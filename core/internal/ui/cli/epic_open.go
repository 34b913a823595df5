package cli

import "github.com/urfave/cli/v2"

func (a *app) openCommand() *cli.Command { return &cli.Command{Name: "open"} }
