package run

import (
	"fmt"
	"slices"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
)

// passCloudKeys gives a CLI the shell's keys to the cloud that it is switched to, as it gets that cloud's key store.
func passCloudKeys(a *agent.Agent, shell scope.Set) {
	given := settings.Environ(a.Account.Vars)
	for _, name := range a.Adapter.Manifest.CloudKeys(func(name string) string { return given[name] }) {
		if _, has := given[name]; !has && shell[name].Value != "" {
			a.Account.Vars = append(slices.Clip(a.Account.Vars), name+"="+shell[name].Value)
		}
	}
}

// withheldNotes list the shell's secrets that nobody gets, and tell of each that a CLI's own
// settings refer to. hushed are the variables that the run's CLIs sign in with.
func withheldNotes(scopes *scope.Scopes, agents []*agent.Agent, hushed []string, workspace string) (notes []string) {
	passed := scopes.Verifier.Over(scopes.Environment)
	for _, a := range agents {
		given := settings.Environ(a.Account.Vars)
		lacks := scopes.Inherited.Names(func(name string) bool {
			if given[name] == scopes.Shell[name].Value {
				passed[name] = scopes.Shell[name]
			}
			return given[name] != "" || slices.Contains(a.Adapter.Manifest.Hushed, name)
		})
		for _, mention := range a.Places().Mentions(lacks, workspace) {
			notes = append(notes, fmt.Sprintf("%s refers to %s, which role %s does not get; if its MCP server or provider needs that, add %s %[3]s:%[2]s",
				mention.File, mention.Name, a.Role, scope.AgentFlag))
		}
	}
	names := scopes.Inherited.Names(func(name string) bool { return passed[name].From != "" || slices.Contains(hushed, name) })
	if len(names) > 0 {
		notes = slices.Insert(notes, 0, scope.Notice(names))
	}
	return slices.Compact(notes)
}
