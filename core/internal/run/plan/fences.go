package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin/failure"
)

// checkFences refuses a grant that this machine cannot hold, before anything starts.
func checkFences(p *Plan, in *inputs) error {
	if p.Request.NoFence {
		p.Notes = slices.Insert(p.Notes, 0, "this run is unfenced (--no-fence): its agents and commands can do all that you can")
		return nil
	}
	if p.Previous() != nil && !p.Previous().Began.Fenced {
		p.note(p.Previous().Name + " was unfenced, and this run is fenced; add --no-fence to go on without one")
	}
	if p.Request.Detached && fence.Probe().Namespaces {
		// The user may write a flow while this run lasts. If the project's folder appeared only
		// then, the sweep would take it for an agent's work and remove it.
		_ = os.Mkdir(paths.Project(p.Request.Workspace), 0o755) // failing that, the sweep stays in force
	}
	for _, name := range findInstalled(p, in) {
		p.Gaps = append(p.Gaps, "the adapter "+name+" gave no manifest, so the fence does not know its CLI's settings; see `hmz plugin list`")
	}
	requests := fenceRequests(p)
	roles := slices.Sorted(maps.Keys(requests))
	gaps := make([][]string, len(roles))
	faults := make([]error, len(roles))
	var checking sync.WaitGroup
	for i, role := range roles {
		checking.Go(func() {
			var err error
			if gaps[i], err = checkFence(p, requests[role]); err != nil {
				faults[i] = fmt.Errorf("%s: %w", role, err)
			}
		})
	}
	checking.Wait()
	p.Gaps = append(p.Gaps, slices.Concat(gaps...)...)
	return errors.Join(faults...)
}

func checkFence(p *Plan, request layout.Request) (gaps []string, err error) {
	request, hostsErr := p.CompleteFence(request)
	resolved, err := layout.Resolve(request)
	if err != nil {
		return nil, err
	}
	gaps, err = fence.Probe().Gaps(resolved.Policy)
	for _, path := range resolved.Missing {
		gaps = append(gaps, path+" is granted for writing, but does not exist and cannot be made from inside the fence; make it first")
	}
	for _, pointer := range resolved.Unbelieved {
		gaps = append(gaps, fmt.Sprintf("the project's %s points at %s, which stays hidden, since an agent or a stranger may have written that; "+
			"to show it, put this in %s: fence: {read: [%[2]q]}", pointer.From, pointer.To, settings.Path()))
	}
	return gaps, cmp.Or(hostsErr, err)
}

// installedCLIs are the results of [adapter.Finder.Installed].
type installedCLIs struct {
	places []layout.Places
	silent []string
}

// findInstalled notes where every CLI keeps its sign-in and settings, the homes of the run's
// accounts and of adopted accounts included. It returns the adapters that gave no manifest.
func findInstalled(p *Plan, in *inputs) (silent []string) {
	found := in.installed()
	clis := found.places
	p.installed = slices.Clip(clis)
	for _, a := range p.Agents.each() {
		if a.Account.Home != "" {
			p.installed = append(p.installed, a.Places())
		}
	}
	names := account.Names(p.Settings)
	for _, cli := range clis {
		for _, name := range names[cli.Name] {
			if a, err := account.Find(cli.Name, name, p.Settings); err == nil && a.Home != "" {
				p.installed = append(p.installed, cli.In(filepath.Join(a.Home, cli.Home.Sub)))
			}
		}
	}
	return found.silent
}

// fenceRequests returns what each agent and each local environment's commands ask
// of the fence. A key, such as "role coder", is fit for an error message.
func fenceRequests(p *Plan) map[string]layout.Request {
	requests := map[string]layout.Request{}
	dirs := p.Workdirs()
	for _, role := range append(slices.Clone(p.Flow.Envs), p.Flow.WorkspaceRole()) {
		if dir, filled := dirs[role.Name]; filled && p.Runtimes[role.Name] == nil {
			requests["environment "+role.Name] = p.local(dir).Under(role.Grant).Request()
		}
	}
	for _, lineup := range p.Agents {
		request := p.local(p.Request.Workspace).Under(p.Role(lineup.Role).Grant).Request()
		for i, a := range lineup.All() {
			key := "role " + a.Role
			if i > 0 {
				key += ", fallback " + lineup.Chain.Places[i].String()
			}
			request.CLI = a.Needs(a.Account.Vars)
			requests[key] = request
		}
	}
	return requests
}

// CompleteFence adds to one process's request what is the same for all the run's fences.
// Its error, which comes with the whole request, refuses a fence in which a CLI could reach no model.
func (p *Plan) CompleteFence(request layout.Request) (layout.Request, error) {
	request.Extra = p.Settings.Fence
	request.Installed = p.installed
	request.Delegated = p.Request.Delegated
	request.Trees = slices.Concat(request.Trees, p.Trees())
	request.Named = namedPaths(p, request.CLI)
	_, request.Fixed = p.Private.Paths()
	request.FlowHome = cmp.Or(request.FlowHome, p.flowHome())
	if request.FlowHome != "" {
		request.Fixed = append(request.Fixed, p.Vars.Files...) // a resume reads them again
	}
	grants := []grant.Grant{p.Settings.Fence, p.Flow.Workspace} // a called flow's grants are no wider than these
	for _, role := range p.Flow.Roles {
		grants = append(grants, role.Grant)
	}
	for _, role := range p.Flow.Envs {
		grants = append(grants, role.Grant)
	}
	for _, g := range grants {
		request.Written = append(request.Written, g.Write...)
		if g.User == grant.All {
			request.Written = append(request.Written, "~")
		}
	}
	return request, checkHosts(p.Settings, request)
}

func checkHosts(user *settings.Settings, request layout.Request) error {
	cli := request.CLI
	if cli == nil || request.Grant.Online == grant.All || len(cli.Hosts)+len(request.Grant.Hosts)+len(user.Fence.Hosts) > 0 {
		return nil
	}
	if _, added := user.CLIs[cli.Name]; added {
		return failure.New(failure.Sandboxed, "%s would reach no model offline; name its hosts under clis.%[1]s.hosts in the settings", cli.Name)
	}
	if cli.NeedsHost {
		return failure.New(failure.Sandboxed, "%s would reach no model offline, since its adapter opens no host; use another CLI for this role, or name its servers in the role's hosts", cli.Name)
	}
	return nil
}

// namedPaths returns the paths that the user has named for this run, for the fence of a CLI
// or, with nil, of a command. A path that only the project's defaults name does not count,
// nor does one in the params or the models of a delegated run.
func namedPaths(p *Plan, cli *layout.CLI) []string {
	byUser := !p.Request.Delegated
	named := pathsOf(p.Vars.Scopes.Environment)
	if byUser {
		named = slices.Concat(p.paramPaths, named)
	}
	if cli == nil {
		return append(named, pathsOf(p.Vars.Scopes.Verifier)...)
	}
	for _, a := range p.Agents.each() {
		if a.Adapter.Name != cli.Name {
			continue
		}
		named = append(named, pathsOf(p.Vars.roles[a.Role])...)
		if byUser && strings.Contains(a.Model, "/") && strings.Contains(a.Model, ".") { // a file, such as a scripted agent's script
			named = append(named, a.Model)
		}
		for _, server := range a.Servers {
			named = append(named, layout.PathsIn(strings.Join(server.Command, " "))...)
		}
	}
	return named
}

func pathsOf(set scope.Set) (paths []string) {
	for _, v := range set {
		paths = append(paths, pathsIn(v.Value)...)
	}
	slices.Sort(paths)
	return paths
}

// pathsIn returns the paths in value, and the whole of it if it could be one path with spaces.
func pathsIn(value string) []string {
	paths := layout.PathsIn(value)
	if len(paths) > 0 && strings.HasPrefix(value, paths[0]+" ") {
		paths = append(paths, value)
	}
	return paths
}

// PolicyFor returns the fence of one of a flow's roles: an agent's in the
// workspace, or that of the commands in an environment. Of the request it needs
// only the flow and what fills that role. It starts no run.
func PolicyFor(ctx context.Context, request Request, role string) (fence.Policy, error) {
	request.Resume = nil
	envs, err := spec.ParseEnvs(request.Envs)
	if err != nil {
		return fence.Policy{}, err
	}
	p, in, err := load(ctx, request)
	if err != nil {
		return fence.Policy{}, err
	}
	key := "environment " + role
	if slices.Contains(p.Flow.RoleNames(), role) {
		key = "role " + role
		declared := p.Role(role)
		declared.Optional = false
		err = errors.Join(checkRoles(p.Flow, in.agents...), fillRoles(ctx, p, in, []decl.Role{declared}, nil))
	} else if i := slices.Index(p.Flow.EnvNames(), role); i >= 0 {
		declared := p.Flow.Envs[i]
		declared.Optional = false
		declared.Needs = decl.Needs{}
		err = fillEnv(ctx, p, declared, append(envs, in.preset.Envs...))
	} else if effect.Env(role) != effect.Workspace {
		err = undeclared(p.Flow, "role", role, slices.Concat(p.Flow.RoleNames(), p.Flow.EnvNames(), []string{string(effect.Workspace)}))
	}
	if err != nil {
		return fence.Policy{}, err
	}
	p.Params = map[string]any{} // not bound, since only private params bear on a fence and the rest may be missing
	for name, text := range in.preset.Params {
		p.Params[name] = text
	}
	if err := keepPrivate(ctx, p, in.params); err != nil {
		return fence.Policy{}, err
	}
	findInstalled(p, in)
	whole, _ := p.CompleteFence(fenceRequests(p)[key]) // a fence that lets no model be reached can still be shown
	resolved, err := layout.Resolve(whole)
	if err != nil {
		return fence.Policy{}, err
	}
	return resolved.Policy, nil
}
