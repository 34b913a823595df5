package cli

import "github.com/urfave/cli/v2"

// Tree returns hmz's commands, for writing their manual. They cannot be run.
func Tree() *cli.Command { return new(app).root() }
