package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/tui"
)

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
