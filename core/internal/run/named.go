package run

import (
	"slices"
	"strings"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/machine/fence/layout"
)

// namedFor returns the paths that the user has named for this run, for a CLI's fence or else for a command's.
// Those that only the project's defaults name are not the user's.
func (r *Run) namedFor(cli *layout.CLI) []string {
	named := slices.Concat(r.paramPaths(), pathsOf(r.scopes.Environment))
	if cli == nil {
		return append(named, pathsOf(r.scopes.Verifier)...)
	}
	for _, a := range r.places() {
		if a.Adapter.Name != cli.Name {
			continue
		}
		named = append(named, pathsOf(r.roleVars[a.Role])...)
		if strings.Contains(a.Model, "/") && strings.Contains(a.Model, ".") { // a file, such as a scripted agent's script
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

// pathsIn takes a value for one path too, which may hold spaces.
func pathsIn(value string) []string {
	paths := layout.PathsIn(value)
	if len(paths) > 0 && strings.HasPrefix(value, paths[0]+" ") {
		paths = append(paths, value)
	}
	return paths
}

// paramPaths returns the paths in the params that the user typed, for this run or for the one that it resumes.
func (r *Run) paramPaths() (paths []string) {
	typed, _ := spec.ParseParams(r.request.Params) // a fault has refused the run
	var preset settings.FlowDefaults
	if r.earlier != nil {
		defaults, _ := settings.LoadDefaults(r.request.Workspace) // as above
		preset = defaults.For(r.request.Flow, r.flow.Ref, r.flow.Name)
	}
	for name, value := range r.typedParams {
		if typed[name] != "" || r.earlier != nil && preset.Params[name] != value {
			paths = append(paths, pathsIn(value)...)
		}
	}
	slices.Sort(paths)
	return paths
}
