package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/flow/runner"
)

func (a *app) pinCommand() *cli.Command {
	return &cli.Command{
		Name: "pin", Usage: "hold this project to the adapters, CLIs and runners that are installed now",
		UsageText:   "hmz plugin pin [NAME] [--cli RANGE]",
		Description: "Writes .hmz/plugins.lock. With no NAME it renews the pins that are there or,\nif there are none, pins every adapter and runner that is ready.",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "cli", Usage: "allow a `RANGE` of the CLI's versions, such as \">=2.1, <3\""}},
		Action:      a.action(0, 1, a.pluginPin),
	}
}

func (a *app) verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", Usage: "check that what this project pins is installed",
		UsageText: "hmz plugin verify [--json]", Flags: []cli.Flag{jsonFlag()},
		Action: a.action(0, 0, a.pluginVerify),
	}
}

func (a *app) pluginPin(c *cli.Context) error {
	if c.IsSet("cli") && c.NArg() == 0 {
		return misused("--cli needs the NAME of an adapter")
	}
	finder, err := newFinder()
	if err != nil {
		return err
	}
	runners, err := runnersToPin(c, finder.Lock)
	if err != nil {
		return refused(err)
	}
	listings, err := toPin(c, finder, len(runners) > 0)
	if err != nil {
		return refused(err)
	}
	if c.IsSet("cli") && len(listings) == 0 {
		return misused("%s is a runner, which has no CLI; leave out --cli", c.Args().First())
	}
	rows := table{{"PINNED", "VERSION", "CLI"}}
	for _, listing := range listings {
		name := listing.Manifest.Name
		pin, err := listing.Pin(finder.Lock.Pins[name])
		if err == nil && c.IsSet("cli") {
			pin.CLI, err = version.ParseRange(c.String("cli"))
		}
		if err == nil && len(pin.CLI) > 0 && len(listing.Manifest.VersionArgs) == 0 {
			err = fmt.Errorf("%s cannot tell its CLI's version, so no range could be held; leave out --cli", name)
		}
		if err != nil {
			return refused(err)
		}
		if old := finder.Lock.Pins[name].CLI; !pin.CLI.Holds(listing.CLI.Version) {
			a.tell("Note: the first %s here is %s, which is not in %s.", listing.Manifest.Program, cmp.Or(listing.CLI.Version, "missing"), pin.CLI)
		} else if !old.Exact() && !old.Holds(listing.CLI.Version) {
			a.tell("Note: %s was pinned to %s, which %s is not in.", name, old, listing.CLI.Path)
		}
		finder.Lock.Pins[name] = pin
		rows.add(name, pin.Version, pin.CLI.String())
	}
	for _, listing := range runners {
		pin, err := listing.Pin(finder.Lock.Runners[listing.Name])
		if err != nil {
			return refused(err)
		}
		finder.Lock.Runners[listing.Name] = pin
		rows.add(listing.Name+" (runner)", pin.Version, "-")
	}
	if err := finder.Lock.Save(); err != nil {
		return err
	}
	a.tell("Wrote %s. Commit it.", finder.Lock.Path)
	return a.print(rows.String())
}

// toPin returns the adapters that the command names, each as the first of its name on PATH, whatever is pinned now.
// withRunner says that the command names a runner, and so need name no adapter.
func toPin(c *cli.Context, finder adapter.Finder, withRunner bool) (listings []adapter.Listing, err error) {
	names := finder.Lock.Names()
	if c.NArg() > 0 {
		names = c.Args().Slice()
	}
	if len(names)+len(finder.Lock.Runners) == 0 {
		listings = slices.DeleteFunc(adapter.Finder{Afresh: true}.List(c.Context), func(l adapter.Listing) bool { return l.Preset || cmp.Or(l.Err, l.CLI.Err) != nil })
		if len(listings) == 0 {
			err = errors.New("no adapter is ready to be pinned; `hmz plugin list` says why")
		}
		return listings, err
	}
	for _, name := range names {
		unpinned := adapter.Finder{Afresh: true}
		if _, pinned := finder.Lock.Pins[name]; !pinned {
			unpinned.Added = finder.Added
		}
		listing, err := unpinned.Show(c.Context, name)
		if err != nil && withRunner && c.NArg() > 0 {
			continue
		}
		if listing.Preset {
			err = fmt.Errorf("%s is a preset, whose CLI cannot be pinned; pin its adapter with `hmz plugin pin %s`", name, listing.Manifest.Name)
		}
		// With a range, the CLI need not be here yet.
		if err == nil && (listing.Err != nil || listing.CLI.Err != nil && !c.IsSet("cli")) {
			err = listing.Usable()
		}
		if err != nil {
			return nil, err
		}
		listings = append(listings, listing)
	}
	return listings, nil
}

func (a *app) pluginVerify(c *cli.Context) error {
	finder, err := newFinder()
	if err != nil {
		return err
	}
	if len(finder.Lock.Pins)+len(finder.Lock.Runners) == 0 {
		return refused(fmt.Errorf("nothing is pinned in %s; run `hmz plugin pin`", finder.Lock.Path))
	}
	finder.Afresh = true
	var views []any
	var faults []error
	rows := table{{"NAME", "STATE", "ADAPTER", "CLI"}}
	for _, name := range finder.Lock.Names() {
		listing, err := finder.Show(c.Context, name)
		if err == nil && cmp.Or(listing.Err, listing.CLI.Err) != nil {
			err = listing.Usable()
		}
		view := newPluginView(listing)
		views = append(views, view)
		faults = append(faults, err)
		rows.add(name, view.State, cmp.Or(view.Path, "-"), cmp.Or(view.CLIPath, "-"))
	}
	for _, name := range slices.Sorted(maps.Keys(finder.Lock.Runners)) {
		listing := runner.Finder{Lock: finder.Lock, Afresh: true}.Show(c.Context, name)
		view := newRunnerView(listing)
		views = append(views, view)
		faults = append(faults, listing.Usable())
		rows.add(name+" (runner)", view.State, cmp.Or(view.Path, "-"), "-")
	}
	return cmp.Or(refused(errors.Join(faults...)), a.printList(c, views, rows))
}
