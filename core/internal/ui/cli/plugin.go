package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/sdk/plugin"
)

func (a *app) pluginCommand() *cli.Command {
	return a.group("plugin", "see, pin, test and write the adapters that drive CLIs",
		&cli.Command{
			Name: "list", Usage: "list the adapters, whether their CLIs are installed, and the runners",
			UsageText: "hmz plugin list [--runners] [--json]",
			Flags:     []cli.Flag{toggle("runners", "list only the runners; without it, --json lists only the adapters"), jsonFlag()},
			Action:    a.action(0, 0, a.pluginList),
		},
		&cli.Command{
			Name: "show", Usage: "say what an adapter and its CLI, or a runner, can do",
			UsageText: "hmz plugin show NAME [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(1, 1, a.pluginShow),
		},
		a.pinCommand(), a.verifyCommand(), a.pluginTestCommand(), a.pluginNewCommand(), a.pluginSDKCommand())
}

// The states of an adapter.
const (
	pluginReady      = "ready"
	pluginBroken     = "broken"
	pluginCLIMissing = "cli_missing"
	pluginCLIOld     = "cli_old"
	pluginCLIBroken  = "cli_broken"
	pluginMisfit     = "misfit"
)

// A pluginView is an adapter as `hmz plugin` gives it.
type pluginView struct {
	Name       string           `json:"name"`
	Path       string           `json:"path"`
	State      string           `json:"state"`
	Pinned     bool             `json:"pinned"`
	Unverified bool             `json:"unverified"`
	Error      string           `json:"error"`
	Note       string           `json:"note,omitempty"`
	CLIPath    string           `json:"cli_path"`
	CLIVersion string           `json:"cli_version"`
	Manifest   *plugin.Manifest `json:"manifest"` // nil if broken
}

func newPluginView(l adapter.Listing) pluginView {
	view := pluginView{
		Name: l.Name, Path: l.Path, State: pluginReady, Error: errorText(cmp.Or(l.Err, l.CLI.Err)),
		Note: l.CLI.Hides, CLIPath: l.CLI.Path, CLIVersion: l.CLI.Version, Manifest: &l.Manifest, Pinned: l.SHA256 != "",
		Unverified: l.Manifest.Program != "" && len(l.Manifest.Tested) == 0,
	}
	switch _, old := errors.AsType[*adapter.OldError](l.CLI.Err); {
	case l.Err != nil:
		view.State, view.Manifest = pluginBroken, nil
	case old:
		view.State = pluginCLIOld
	case l.CLI.Err != nil && l.CLI.Path == "":
		view.State = pluginCLIMissing
	case l.CLI.Err != nil:
		view.State = pluginCLIBroken
	}
	if _, misfit := errors.AsType[*program.MisfitError](cmp.Or(l.Err, l.CLI.Err)); misfit {
		view.State, view.Pinned = pluginMisfit, true
	}
	return view
}

// newFinder reads the settings, and the lock file of the current workspace.
func newFinder() (adapter.Finder, error) {
	workspace, workspaceErr := paths.Workspace(".")
	user, err := settings.Load()
	if err := cmp.Or(workspaceErr, err); err != nil {
		return adapter.Finder{}, refused(err)
	}
	finder, err := adapter.NewFinder(user, workspace)
	return finder, refused(err)
}

func (a *app) findAdapter(c *cli.Context, name string) (adapter.Listing, error) {
	finder, err := newFinder()
	if err != nil {
		return adapter.Listing{}, err
	}
	finder.Afresh = true
	listing, err := finder.Show(c.Context, name)
	return listing, refused(err)
}

func (a *app) pluginList(c *cli.Context) error {
	finder, err := newFinder()
	if err != nil {
		return err
	}
	if c.Bool("runners") {
		runners := listRunners(c.Context, finder.Lock)
		return a.printList(c, runners, runnerTable(runners))
	}
	views := each(finder.List(c.Context), newPluginView)
	if c.Bool("json") {
		return a.printJSON(views)
	}
	if len(views) == 0 {
		a.tell(`No adapters. Put a program %s<name> on PATH or beside hmz, as "make build" does.`, plugin.BinaryPrefix)
	}
	var tables []table
	if len(views) > 0 {
		tables = append(tables, adapterTable(views))
	}
	if runners := listRunners(c.Context, finder.Lock); len(runners) > 0 {
		tables = append(tables, runnerTable(runners))
	}
	return a.print(strings.Join(each(tables, func(t table) string { return t.String() }), "\n"))
}

func adapterTable(views []pluginView) table {
	rows := table{{"NAME", "VERSION", "CLI", "STATE", "TESTED", "NOTE"}}
	for _, view := range views {
		manifest := cmp.Or(view.Manifest, &plugin.Manifest{})
		note := cmp.Or(view.Error, view.Note, manifest.Description)
		if view.State == pluginCLIMissing && manifest.Install != "" {
			note = "to install: " + manifest.Install
		}
		rows.add(view.Name, cmp.Or(manifest.Version, "-"), cmp.Or(view.CLIVersion, "-"), view.State, cmp.Or(view.tested(), "-"), note)
	}
	return rows
}

// tested gives the versions of the CLI that were run for real.
func (v pluginView) tested() string {
	if v.Unverified {
		return "unverified"
	}
	return strings.Join(cmp.Or(v.Manifest, &plugin.Manifest{}).Tested, ", ")
}

// findPlugin returns a view of the adapter of that name, or else of the runner.
func (a *app) findPlugin(c *cli.Context, name string) (fmt.Stringer, error) {
	finder, err := newFinder()
	if err != nil {
		return nil, err
	}
	finder.Afresh = true
	listing, err := finder.Show(c.Context, name)
	if err == nil {
		return newPluginView(listing), nil
	}
	if found := (runner.Finder{Lock: finder.Lock, Afresh: true}).Show(c.Context, name); found.Exists() {
		return newRunnerView(found), nil
	}
	return nil, refused(err)
}

func (a *app) pluginShow(c *cli.Context) error {
	view, err := a.findPlugin(c, c.Args().First())
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return a.printJSON(view)
	}
	return a.print(view.String())
}

func (v pluginView) String() string {
	var facts table
	facts.field("Adapter", v.Name)
	facts.field("State", v.State)
	facts.field("Error", v.Error)
	facts.field("Note", v.Note)
	facts.field("Path", v.Path)
	m := v.Manifest
	if m == nil {
		return facts.String()
	}
	facts.field("Description", m.Description)
	facts.field("Version", fmt.Sprintf("%s (protocol %d)", m.Version, m.Protocol))
	facts.field("Aliases", strings.Join(m.Aliases, ", "))
	facts.field("CLI", cmp.Or(v.CLIPath, m.Program))
	facts.field("CLI version", v.CLIVersion)
	facts.field("Least version", m.Least)
	facts.field("Tested with", v.tested())
	facts.field("Install", m.Install)
	facts.field("Sign in", m.SignIn)
	facts.field("Presets", strings.Join(each(m.Presets, func(p plugin.Manifest) string { return p.Name }), ", "))
	facts.field("Efforts", strings.Join(m.Efforts, ", "))
	facts.field("Capabilities", strings.Join(each(m.Capabilities, func(c plugin.Capability) string { return string(c) }), ", "))
	facts.field("Ways", strings.Join(each(account.Ways(*m), func(w plugin.Way) string { return w.Name }), ", "))
	facts.field("Home", m.Home.Default)
	facts.field("Home variable", m.Home.Env)
	facts.field("Hosts", strings.Join(m.Hosts, ", "))
	return facts.String()
}
