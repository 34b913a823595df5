package cli

import (
	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/self/scaffold"
)

func (a *app) pluginNewCommand() *cli.Command {
	return &cli.Command{
		Name: "new", Usage: "write the Go module of a new adapter",
		UsageText:   "hmz plugin new NAME [--sdk DIR]",
		Description: "Writes ./hmz-plugin-NAME, with a copy of the SDK. It builds and passes as it is.",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "sdk", Usage: "build on the checkout of hmz in `DIR`, and copy no SDK"}},
		Action:      a.action(1, 1, a.pluginNew),
	}
}

func (a *app) pluginNew(c *cli.Context) error {
	name := c.Args().First()
	dir, err := scaffold.Adapter(".", name, c.String("sdk"))
	if err != nil {
		return refused(err)
	}
	a.tell("Its main.go says what to change. To try it, with Go's bin folder on PATH:\n  cd %s && go test && go install && hmz plugin test %s", dir, name)
	return a.print(dir + "\n")
}
