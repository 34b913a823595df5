package run

import (
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/machine/fence/layout"
)

// minSecret is the length below which a secret could be part of any variable by chance.
const minSecret = 8

// separateSecrets keeps what the run's CLIs sign in with from the flow's
// commands, which run what agents wrote, and each account's from the other agents.
func (r *Run) separateSecrets() {
	var hushed, secrets, withheld []string
	for _, a := range r.places() {
		hushed, secrets = append(hushed, a.Adapter.Manifest.Hushed...), slices.Concat(secrets, a.Account.Secrets, a.Abroad.Secrets)
	}
	for _, a := range r.places() {
		passCloudKeys(a, r.scopes.Shell)
		named := r.roleVars[a.Role].Over(r.scopes.Environment)
		a.Account.Vars = slices.DeleteFunc(slices.Clone(a.Account.Vars), func(variable string) bool {
			name, value, _ := strings.Cut(variable, "=")
			return holdsAny(value, secrets) && named[name].Value != value && !r.signsInWith(*a, name, value)
		})
	}
	for name, v := range r.scopes.Shell {
		if slices.Contains(hushed, name) || holdsAny(v.Value, secrets) {
			withheld = append(withheld, name)
		}
	}
	inherited := r.scopes.Inherited.Passed.Only(func(name string) bool { return !slices.Contains(withheld, name) })
	r.notes = append(r.notes, withheldNotes(r.scopes, r.places(), withheld, r.request.Workspace)...)
	r.hushed = hushed
	r.commandVars = r.scopes.Environment.Over(inherited)
	for _, a := range r.places() { // its own note says more
		withheld = slices.DeleteFunc(withheld, func(name string) bool { return slices.Contains(a.Account.Declined, name) })
	}
	if slices.Sort(withheld); len(withheld) > 0 {
		r.notes = append(r.notes, "only the agents, not the flow's commands, get "+strings.Join(withheld, ", "))
	}
	r.masker = secret.FromEnviron(slices.Concat(r.scopes.Shell.Environ(), r.scopes.Files.Environ()), hushed).With(slices.Concat(secrets, r.scopes.Secrets, r.scopes.Inherited.Secrets())...)
}

func holdsAny(value string, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= minSecret && strings.Contains(value, s) })
}

// signsInWith reports whether an agent's CLI needs a variable that holds a secret.
func (r *Run) signsInWith(a agent.Agent, name, value string) bool {
	if a.Gated() {
		return holdsAny(value, a.Account.Secrets) && !holdsAny(value, []string{a.Account.Upstream.Key}) && r.scopes.Known()[name].Value != value
	}
	return holdsAny(value, a.Account.Secrets) || slices.Contains(a.Adapter.Manifest.Hushed, name)
}

// accountHomes returns the homes of the run's accounts, and every adopted one. Such
// a home lies outside hmz's own, so the fence must be told of its sign-in and settings.
func (r *Run) accountHomes() (homes []layout.Places) {
	for _, a := range r.places() {
		if a.Account.Home != "" {
			homes = append(homes, a.Places())
		}
	}
	names := account.Names(r.user)
	for _, cli := range r.installed {
		for _, name := range names[cli.Name] {
			if a, err := account.Find(cli.Name, name, r.user); err == nil && a.Home != "" {
				homes = append(homes, cli.In(filepath.Join(a.Home, cli.Home.Sub)))
			}
		}
	}
	return homes
}
