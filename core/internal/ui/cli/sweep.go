package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/core/internal/ui/progress"
)

// sweepAfterKills undoes what the agents of killed runs left in guarded files. It must run before a
// command reads the project's flows or settings, which such an agent may have written.
func (a *app) sweepAfterKills(c *cli.Context) {
	for _, group := range []string{"hmz internal ", "hmz completion "} {
		if strings.HasPrefix(c.Command.HelpName, group) {
			return // nobody would see the notices of these commands
		}
	}
	for _, undone := range sweep.Recover() {
		fmt.Fprintln(a.Err, "hmz:", progress.Clean(undone.String()))
	}
}
