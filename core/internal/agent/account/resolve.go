package account

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/known"
)

// A Launch says how to start a CLI under an account.
type Launch struct {
	Name string // "" for the CLI's own sign-in
	// Vars is the CLI's whole environment. If Upstream is set, it holds no key for it.
	Vars []string
	// Variables names those of Vars that the account sets.
	Variables []string

	Program string   // "" is the listing's own
	Args    []string // to follow the adapter's
	Home    string   // "" is the listing's own

	// Writes, Reads and Hosts are for the fence: the credential folders, what the
	// home shares with the user's, and the servers that the CLI calls itself.
	Writes, Reads, Hosts []string
	// Upstream is where the gateway sends the CLI's requests. Nil goes direct.
	Upstream *gateway.Upstream
	// Relays and Held are from [Launch.KeepKeys]: the servers whose keys the gateway keeps, and
	// the variables with a key that the CLI holds itself.
	Relays []Relay
	Held   []string
	// Declined and Notes are from it too: the variables with a key that the user has turned
	// down in the CLI, which the CLI does not get, and what else the user must know.
	Declined, Notes []string

	Secrets         []string // values to mask
	DefaultModel    string
	DisallowedTools []string

	server       *gateway.Upstream // what the variables point at, also if it goes direct
	payer        plugin.Payer      // as the adapter names it
	keyVariable  string            // the account's own variable that held the server's key
	context      *contextSize      // nil without an account
	fingerprints map[string]string
	direct       bool // the user wants its keys to pass by the gateway
	byVariable   bool // a variable names its home, which is then left as it is
}

// Surroundings are the variables around an account, as NAME=value.
type Surroundings struct {
	Known     []string // what ${VAR} and [Shell] read
	Inherited []string // what the CLI gets, less what the account hushes
	Given     []string // to this CLI alone; they win over the account's
}

// Resolve finds an account and makes its home ready. The name "" is [Local].
func Resolve(listing adapter.Listing, name string, user *settings.Settings, environ []string) (Launch, error) {
	return ResolveIn(listing, name, user, Surroundings{Known: environ, Inherited: environ})
}

// ResolveIn is [Resolve] for a run, whose variables have scopes.
func ResolveIn(listing adapter.Listing, name string, user *settings.Settings, around Surroundings) (Launch, error) {
	a, err := Find(listing.Name, name, user)
	if err != nil {
		return Launch{}, err
	}
	l, err := a.plan(listing, user, around)
	l.direct = l.direct || name == Local
	if err == nil {
		err = l.furnish(a, listing.Manifest, listing.Home("."))
	}
	if err != nil {
		return Launch{}, fmt.Errorf("account %s: %w", a, err)
	}
	if m := listing.Manifest; settings.Environ(l.Vars)[m.Home.Env] != "" || m.SeedDefault && listing.CLI.Path != "" {
		seed(m, cmp.Or(l.Home, listing.Home(".")))
	}
	return l, nil
}

// Plan is [Resolve] for an account in hand, except that it writes nothing and leaves Reads empty.
func (a Account) Plan(listing adapter.Listing, user *settings.Settings, environ []string) (Launch, error) {
	l, err := a.plan(listing, user, Surroundings{Known: environ, Inherited: environ})
	if err != nil {
		return Launch{}, fmt.Errorf("account %s: %w", a, err)
	}
	return l, nil
}

func (a Account) plan(listing adapter.Listing, user *settings.Settings, around Surroundings) (l Launch, err error) {
	m, shell := listing.Manifest, settings.Environ(around.Inherited)
	l = Launch{Args: a.Args, DisallowedTools: a.DisallowedTools, direct: a.Direct}
	own, err := l.variables(a, listing, user, around)
	if err != nil {
		return l, err
	}
	if !a.isBuiltIn(Local) {
		if err := l.enter(a, m, own); err != nil {
			return l, err
		}
		hushed := known.WithAliases(slices.AppendSeq(m.Hush().Hushed, maps.Keys(own)))
		maps.DeleteFunc(shell, func(name, _ string) bool { return slices.Contains(hushed, name) })
	}
	for name, value := range settings.Environ(around.Given) {
		if !slices.Contains(m.Hush().Hushed, name) { // those have been dealt with as the account's
			shell[name] = value
			delete(own, name)
		}
	}
	maps.Copy(shell, own)
	for _, name := range slices.Sorted(maps.Keys(shell)) {
		if l.revealsKey(shell[name]) {
			continue
		}
		l.Vars = append(l.Vars, name+"="+shell[name])
		if value, isOwn := own[name]; isOwn {
			l.Variables, l.Hosts = append(l.Variables, name), append(l.Hosts, hostsOf(value)...)
		}
	}
	if a.isBuiltIn(Local) {
		l.server = serverOf(m, shell)
		if l.server != nil && (shell[m.Endpoint] == "" || CheckURL(l.server.URL, l.server.Key != "") != nil) {
			l.server = nil // the CLI may prefer its login to a key
		}
	}
	if l.server != nil {
		known := settings.Environ(slices.Concat(around.Known, l.Vars))
		l.server.Network = gateway.NetworkOf(func(name string) string { return known[name] }, m.Authority)
	}
	return l, nil
}

// variables returns the account's own. Later ones win: an added CLI's, the
// shell's for [Shell], the stored ones, those under accounts in the settings, and
// any of the CLI's hushed set that are given.
func (l *Launch) variables(a Account, listing adapter.Listing, user *settings.Settings, around Surroundings) (map[string]string, error) {
	environ := around.Known
	own, secrets, addedErr := cmp.Or(listing.CLI.Added, &settings.AddedCLI{}).Env.Resolve(environ)
	written, more, err := user.Accounts[a.CLI][a.Name].Resolve(environ)
	if a.isBuiltIn(Shell) {
		maps.Copy(own, fromShell(listing.Manifest, settings.Environ(environ)))
	}
	maps.Copy(own, a.Env)
	maps.Copy(own, written)
	for name, value := range settings.Environ(around.Given) {
		if slices.Contains(listing.Manifest.Hush().Hushed, name) {
			own[name] = value
		}
	}
	l.Secrets, l.fingerprints = slices.Concat(secrets, more), map[string]string{}
	for name, value := range own {
		if IsSecret(listing.Manifest, name, value) {
			l.Secrets, l.fingerprints[name] = append(l.Secrets, value), secret.Fingerprint(value)
		}
	}
	return own, cmp.Or(addedErr, err)
}

// enter applies all that sets an account apart from the CLI's own sign-in.
func (l *Launch) enter(a Account, m plugin.Manifest, own map[string]string) (err error) {
	l.Name = a.Name
	l.context = &contextSize{stated: a.Context}
	if len(a.Models) > 0 {
		l.DefaultModel = a.Models[0]
	}
	if len(a.DisallowedTools) > 0 && !slices.Contains(m.Capabilities, plugin.CanDisallow) {
		return fmt.Errorf("%s cannot withhold a tool from its model; leave out --disallow, or clear it with --disallow=", a.CLI)
	}
	if a.Program != "" {
		if l.Program, err = exec.LookPath(a.Program); err != nil {
			return fmt.Errorf("its program cannot be run: %w; install it, or give another with --program", err)
		}
	}
	if err := l.route(a, m, own); err != nil {
		return err
	}
	if a.isBuiltIn(Shell) && l.Upstream == nil {
		return missingShellKey(m)
	}
	return l.locate(a, m, own)
}

// revealsKey finds the gateway's key under another name, such as the one that a ${VAR} reads.
func (l *Launch) revealsKey(value string) bool {
	return l.Upstream != nil && reveals(value, l.Upstream.Key)
}

func hostsOf(value string) []string {
	if parsed, err := url.Parse(value); err == nil && CheckURL(value, false) == nil && !strings.Contains(parsed.Host, "*") {
		return []string{parsed.Host}
	}
	return nil
}

// IsSecret reports whether a variable of the CLI, with this value, must never be shown.
func IsSecret(m plugin.Manifest, variable, value string) bool {
	asked := func(way plugin.Way) bool {
		return slices.ContainsFunc(way.Asks, func(ask plugin.Ask) bool { return ask.Secret && ask.Variable == variable })
	}
	return secret.Holds(variable, value) || value != "" && slices.ContainsFunc(m.Ways, asked)
}
