package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/env/environment"
)

// keepKeys returns how a CLI starts on this machine and on others, with its keys in the gateway where they can be.
func (r *Run) keepKeys(ctx context.Context, listing adapter.Listing, name string, launch account.Launch, on account.Occasion) (here, abroad account.Launch, err error) {
	on.Workdir, on.Shared = r.request.Workspace, slices.Collect(maps.Keys(r.scopes.Environment))
	here, err = launch.KeepKeys(ctx, listing, on)
	if err != nil {
		return here, abroad, err
	}
	notes := slices.Clip(here.Notes)
	if len(here.Held) > 0 && !here.AsksDirect() {
		notes = append(notes, fmt.Sprintf("%s holds %s itself, outside hmz's gateway, so its agent can read that", listing.Name, strings.Join(here.Held, ", ")))
	}
	for _, note := range notes {
		if !slices.Contains(r.notes, note) {
			r.notes = append(r.notes, note)
		}
	}
	on.Around.Known = environment.Without(on.Around.Known, here.Declined)
	// The CLI's settings stay here, but the server that they name must still be the one that gets the key.
	if server := here.ServerVariable(listing.Manifest); server != "" && here.Name == "" {
		on.Around.Known = append(slices.Clone(on.Around.Known), server)
	}
	abroad, err = r.launchAbroad(listing, name, on.Around)
	if err == nil && abroad.Name != "" {
		abroad, err = abroad.KeepKeys(ctx, listing, on)
	}
	for _, name := range here.Declined {
		if slices.Contains(on.Shared, name) { // another machine gives that to every process
			abroad.Vars = append(abroad.Vars, name+"=")
		}
	}
	return here, abroad, err
}
