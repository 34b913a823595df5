package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/runner"
	contract "hmz.local/sdk/plugin/runner"
)

// A runnerView is a runner as `hmz plugin` gives it.
type runnerView struct {
	Kind     string             `json:"kind"` // always "runner", which tells it from an adapter
	Name     string             `json:"name"`
	Path     string             `json:"path"`
	State    string             `json:"state"`
	Pinned   bool               `json:"pinned"`
	Error    string             `json:"error"`
	Manifest *contract.Manifest `json:"manifest"` // nil unless it is ready
}

func newRunnerView(l runner.Listing) runnerView {
	view := runnerView{Kind: "runner", Name: l.Name, Path: l.Path, Pinned: l.Pinned(), Error: errorText(l.Err)}
	switch _, misfit := errors.AsType[*program.MisfitError](l.Err); {
	case misfit:
		view.State = pluginMisfit
		view.Pinned = true
	case l.Err != nil:
		view.State = pluginBroken
	default:
		view.State = pluginReady
		view.Manifest = &l.Manifest
	}
	return view
}

func listRunners(ctx context.Context, lock settings.Lock) []runnerView {
	return each(runner.Finder{Lock: lock}.List(ctx), newRunnerView)
}

func runnerTable(views []runnerView) table {
	rows := table{{"RUNNER", "VERSION", "STATE", "NOTE"}}
	for _, view := range views {
		m := cmp.Or(view.Manifest, &contract.Manifest{})
		rows.add(view.Name, cmp.Or(m.Version, "-"), view.State, cmp.Or(view.Error, fmt.Sprintf("flows in %s (*%s)", m.Language, m.Extension)))
	}
	return rows
}

func (v runnerView) String() string {
	var facts table
	facts.field("Runner", v.Name)
	facts.field("State", v.State)
	facts.field("Error", v.Error)
	facts.field("Path", v.Path)
	if m := v.Manifest; m != nil {
		facts.field("Version", fmt.Sprintf("%s (protocol %d)", m.Version, m.Protocol))
		facts.field("Language", m.Language)
		facts.field("Extension", m.Extension)
		facts.field("Entry file", m.Entry)
		facts.field("Folders", strings.Join(m.Folders, ", "))
		facts.field("Resumes by", m.Resume)
	}
	return facts.String()
}

// runnersToPin is [toPin] for runners. A name on the command line that is no runner's is left for the adapters.
func runnersToPin(c *cli.Context, lock settings.Lock) (listings []runner.Listing, err error) {
	unpinned := runner.Finder{Afresh: true}
	names := slices.Sorted(maps.Keys(lock.Runners))
	if c.NArg() > 0 {
		names = c.Args().Slice()
	}
	if len(names)+len(lock.Pins) == 0 {
		return slices.DeleteFunc(unpinned.List(c.Context), func(l runner.Listing) bool { return l.Err != nil }), nil
	}
	for _, name := range names {
		listing := unpinned.Show(c.Context, name)
		if _, pinned := lock.Runners[name]; !pinned && !listing.Exists() {
			continue
		}
		if err := listing.Usable(); err != nil {
			return nil, err
		}
		listings = append(listings, listing)
	}
	return listings, nil
}
