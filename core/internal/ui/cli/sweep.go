package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/core/internal/ui/progress"
)

// sweepAfterKills comes before a command reads the project's flows or settings, which
// an agent of a killed run may have written.
func (a *app) sweepAfterKills(c *cli.Context) {
	for _, group := range []string{"hmz internal ", "hmz completion "} {
		if strings.HasPrefix(c.Command.HelpName, group) {
			return // nobody reads what these say
		}
	}
	for _, undone := range sweep.Recover() {
		fmt.Fprintln(a.Err, "hmz:", progress.Clean(undone.String()))
	}
}
