package cli

import (
	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/self/scaffold"
)

func (a *app) pluginNewCommand() *cli.Command {
	return &cli.Command{
		Name: "new", Usage: "write the Go module of a new adapter",
		UsageText:   "hmz plugin new NAME [--sdk DIR]",
		Description: "Writes ./hmz-plugin-NAME, with a link to the SDK. It builds and passes as it is.",
		Flags:       []cli.Flag{sdkFlag()},
		Action:      a.action(1, 1, a.pluginNew),
	}
}

func (a *app) pluginSDKCommand() *cli.Command {
	return &cli.Command{
		Name: "sdk", Usage: "link the adapter in this folder to the SDK",
		UsageText:   "hmz plugin sdk [--sdk DIR]",
		Description: "Run it after cloning an adapter, or to move one to this hmz's SDK.",
		Flags:       []cli.Flag{sdkFlag()},
		Action:      a.action(0, 0, a.pluginSDK),
	}
}

func sdkFlag() cli.Flag {
	return &cli.StringFlag{Name: "sdk", Usage: "use the SDK of the checkout of hmz in `DIR`"}
}

func (a *app) pluginSDK(c *cli.Context) error {
	sdk, err := scaffold.Link(".", c.String("sdk"))
	if err != nil {
		return refused(err)
	}
	a.tell("Linked .sdk. If this SDK is another than before, run `go mod tidy`.")
	return a.print(sdk + "\n")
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
