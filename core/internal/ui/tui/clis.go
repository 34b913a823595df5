package tui

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// A foundCLI is one that an adapter serves, installed or not.
type foundCLI struct {
	name, version string
	fault         string // why it cannot be used, or ""
	missing       bool   // the fault is only that, and says how to install it
	signedIn      bool   // as far as can be seen without starting it
	unverified    bool
}

// clis puts first the one that chat takes when nothing is set up.
func (s system) clis(ctx context.Context) (found []foundCLI, err error) {
	s.looking.RLock()
	defer s.looking.RUnlock()
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	finder, err := adapter.NewFinder(user, s.workspace)
	if err != nil {
		return nil, err
	}
	for _, l := range finder.List(ctx) {
		cli := foundCLI{name: l.Name, version: l.CLI.Version, unverified: l.Manifest.Unverified}
		switch err := cmp.Or(l.Err, l.CLI.Err); {
		case l.Err == nil && l.CLI.Added == nil && (l.Manifest.Program == "" || strings.HasPrefix(l.Manifest.Program, plugin.BinaryPrefix)):
			continue // an adapter with no CLI, or a stand-in that is its own
		case l.Preset && l.CLI.Path == "":
			continue // `hmz plugin list` has these
		case err == nil:
			cli.signedIn = s.signedIn(l)
		case l.Err == nil && l.CLI.Path == "":
			cli.missing, cli.fault = true, cmp.Or(l.Manifest.Install, err.Error())
		default:
			cli.fault = err.Error()
		}
		found = append(found, cli)
	}
	slices.SortStableFunc(found, func(a, b foundCLI) int { return a.rank() - b.rank() })
	return found, nil
}

func (c foundCLI) rank() int {
	return slices.Index([]bool{c.signedIn, c.fault == "" && !c.unverified, c.fault == "", !c.missing, !c.unverified, true}, true)
}

func (s system) signedIn(l adapter.Listing) bool {
	hasKey := func(key plugin.Key) bool { return os.Getenv(key.Variable) != "" }
	hasFile := func(credential string) bool {
		name, inHome := strings.CutPrefix(credential, "home/")
		_, err := os.Stat(filepath.Join(l.Home(s.workspace), name))
		return inHome && err == nil
	}
	return slices.ContainsFunc(l.Manifest.Keys, hasKey) || slices.ContainsFunc(l.Manifest.Credentials, hasFile)
}
