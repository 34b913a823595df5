package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/epic"
)

// load reads the settings, the run to resume and the flow. params are as typed.
func load(ctx context.Context, request Request, params map[string]string) (r *Run, defaults settings.Defaults, err error) {
	if request.Workspace, err = paths.Workspace(request.Workspace); err != nil {
		return nil, defaults, err
	}
	process := scope.NewProcess(os.Environ())
	envFiles, err := request.Variables.readFiles(process, request.Variables.Files, request.Workspace)
	if err != nil {
		return nil, defaults, err
	}
	// A typo in the settings must not silently drop what they say.
	user, err := settings.Load()
	if err != nil {
		return nil, defaults, err
	}
	finder, err := adapter.NewFinder(user, request.Workspace)
	if err != nil {
		return nil, defaults, err
	}
	home, err := paths.Home()
	if err != nil {
		return nil, defaults, err
	}
	if _, err := paths.Machine(); err != nil {
		return nil, defaults, err
	}
	if defaults, err = settings.LoadDefaults(request.Workspace); err != nil {
		return nil, defaults, err
	}
	r = &Run{
		request: request, finder: finder, user: user, listings: map[string]adapter.Listing{}, envStore: fence.Resolved(filepath.Join(home, "envs")),
		posts: map[string]*post{}, envFiles: envFiles, process: process, roleVars: map[string]scope.Set{}, servers: map[string][]toolserver.Server{},
		name: epic.NewName(time.Now()), callees: map[[2]string]*flow.Flow{},
	}
	r.lineage = r.name
	// Only the fetch gets the credentials in a URL.
	r.request.Flow, r.sources = flowverse.Shown(request.Flow), &sources{ctx: ctx}
	if request.Resume != nil {
		if r.earlier, err = pickUp(ctx, &r.request, params); err != nil {
			return nil, defaults, err
		}
		r.sources.recall(r.earlier.history)
	}
	if r.request.Flow == "" { // only its variables are wanted
		r.flow = new(flow.Flow)
	} else if r.flow, err = r.sources.find(request.Workspace, nil, cmp.Or(request.Flow, r.request.Flow)); err != nil {
		return nil, defaults, err
	}
	return r, defaults, nil
}
