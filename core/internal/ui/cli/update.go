package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/self/update"
)

func (a *app) updateCommand() *cli.Command {
	return &cli.Command{
		Name: "update", Usage: "replace hmz, its runners and its adapters with the newest release", UsageText: "hmz update",
		Description: `Asks the feed that HUMANIZE_RELEASES names, or else the build's own. Nothing is
replaced until the archive matches its checksum and its programs have started.
Live runs go on. An hmz from a package manager or from source is left alone.`,
		Action: a.action(0, 0, a.update),
	}
}

func (a *app) update(c *cli.Context) error {
	ctx, stop := context.WithCancelCause(c.Context)
	defer stop(nil)
	defer watchSignals(stop).close()
	here, err := update.Installed()
	if err != nil {
		return err
	}
	if err := here.Updatable(); err != nil {
		return err
	}
	feed, err := update.ConfiguredFeed()
	if err != nil {
		return err
	}
	release, err := feed.Latest(ctx)
	if err != nil {
		return err
	}
	if !release.Replaces(here.Version) {
		if version.Newer(release.Version, here.Version) {
			a.tell("hmz update: %s is a pre-release, and is passed over", release.Version)
		}
		added, err := here.Complete(ctx, release)
		if err != nil {
			return fmt.Errorf("cannot add the missing parts of hmz: %w", err)
		}
		for _, name := range added {
			a.tell("hmz update: added %s, which was missing", name)
		}
		return a.print(fmt.Sprintf("hmz %s is up to date\n", here.Version))
	}
	a.tell("hmz update: fetching %s", release.Version)
	result, err := here.Install(ctx, release)
	if err != nil {
		return fmt.Errorf("%w; hmz was not replaced", err)
	}
	for _, note := range result.Notes {
		a.tell("hmz update: %s", note)
	}
	if len(result.Adapters) > 0 {
		a.tell("hmz update: replaced the adapters %s; where a project pins one, run `hmz plugin pin`", strings.Join(result.Adapters, ", "))
	}
	if len(result.Runners) > 0 {
		a.tell("hmz update: installed the runners %s; where a project pins one, run `hmz plugin pin`", strings.Join(result.Runners, ", "))
	}
	if live, _ := epic.Live(""); len(live) > 0 { // an error loses only this remark
		a.tell("hmz update: live runs (%d) go on with the version that they began with", len(live))
	}
	return a.print(fmt.Sprintf("updated hmz from %s to %s\n", here.Version, release.Version))
}
