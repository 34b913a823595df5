package account

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/known"
)

// A Launch says how to start a CLI under an account.
type Launch struct {
	Name string // "" for the CLI's own sign-in
	// Vars is the CLI's whole environment. If Upstream is set, Vars does not hold its key.
	Vars []string
	// Variables names the entries of Vars that the account sets.
	Variables []string

	Program string   // "" means the CLI's usual one
	Args    []string // added after the adapter's own
	Home    string   // "" means the CLI's usual one

	// Writes, Reads and Hosts are what the fence must open: the credential folders, the
	// user's files that the home links to, and the servers that the CLI calls itself.
	Writes, Reads, Hosts []string
	// Upstream is where the gateway sends the CLI's requests. If nil, the CLI calls its server itself.
	Upstream *gateway.Upstream

	// [Launch.KeepKeys] sets these.
	Relays   []Relay  // the servers whose keys the gateway keeps
	Held     []string // the variables with a key that the CLI holds itself
	Declined []string // the variables that are withheld, because the user declined their key in the CLI
	Notes    []string // what to tell the user

	Secrets         []string // values to mask
	DefaultModel    string
	DisallowedTools []string

	server       *gateway.Upstream // the server that the variables name, even if the CLI goes direct
	payer        plugin.Payer      // as the adapter names it
	keyVariable  string            // the account's own variable that held the server's key
	context      *contextSize      // nil without an account
	fingerprints map[string]string // of the account's keys, by variable
	direct       bool              // the user wants the CLI to hold its keys, and bypass the gateway
	byVariable   bool              // a variable names the home, so hmz adds nothing to that folder
}

// Surroundings are the variables from outside an account, as NAME=value.
type Surroundings struct {
	Known     []string // what ${VAR} and [Shell] read
	Inherited []string // what the CLI gets, except for any that could override the account
	Given     []string // given to this CLI alone; they override the account's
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
		err = l.prepareHome(a, listing.Manifest, listing.Home("."))
	}
	if err != nil {
		return Launch{}, fmt.Errorf("account %s: %w", a, err)
	}
	if m := listing.Manifest; settings.Environ(l.Vars)[m.Home.Env] != "" || m.SeedDefault && listing.CLI.Path != "" {
		seed(m, cmp.Or(l.Home, listing.Home(".")))
	}
	return l, nil
}

// Plan is like [Resolve] for an account that need not be stored. It writes nothing, and leaves Reads empty.
func (a Account) Plan(listing adapter.Listing, user *settings.Settings, environ []string) (Launch, error) {
	l, err := a.plan(listing, user, Surroundings{Known: environ, Inherited: environ})
	if err != nil {
		return Launch{}, fmt.Errorf("account %s: %w", a, err)
	}
	return l, nil
}

// plan works out the launch, and writes nothing. With an error it returns the zero Launch.
func (a Account) plan(listing adapter.Listing, user *settings.Settings, around Surroundings) (Launch, error) {
	m := listing.Manifest
	l := Launch{Args: a.Args, DisallowedTools: a.DisallowedTools, direct: a.Direct}
	own, err := l.variables(a, listing, user, around)
	if err != nil {
		return Launch{}, err
	}
	shell := settings.Environ(around.Inherited)
	if !a.isBuiltIn(Local) {
		if err := l.applyAccount(a, m, own); err != nil {
			return Launch{}, err
		}
		hushed := known.WithAliases(slices.AppendSeq(m.Hush().Hushed, maps.Keys(own)))
		maps.DeleteFunc(shell, func(name, _ string) bool { return slices.Contains(hushed, name) })
	}
	for name, value := range settings.Environ(around.Given) {
		if !slices.Contains(m.Hush().Hushed, name) { // l.variables has merged the hushed ones into own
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
			l.Variables = append(l.Variables, name)
			l.Hosts = append(l.Hosts, hostsOf(value)...)
		}
	}
	if a.isBuiltIn(Local) {
		l.server = serverOf(m, shell)
		if l.server != nil && (shell[m.Endpoint] == "" || CheckURL(l.server.URL, l.server.Key != "") != nil) {
			l.server = nil // the CLI may prefer its login to a key
		}
	}
	if l.server != nil {
		all := settings.Environ(slices.Concat(around.Known, l.Vars))
		l.server.Network = gateway.NetworkOf(func(name string) string { return all[name] }, m.Authority)
	}
	return l, nil
}

// variables returns the account's own variables, and notes their secrets in l. From the
// weakest, they come from an added CLI's env, the shell (for [Shell] only), provider.json,
// `accounts` in the settings, and those of around.Given that the manifest hushes.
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
	l.Secrets = slices.Concat(secrets, more)
	l.fingerprints = map[string]string{}
	for name, value := range own {
		if IsSecret(listing.Manifest, name, value) {
			l.Secrets = append(l.Secrets, value)
			l.fingerprints[name] = secret.Fingerprint(value)
		}
	}
	return own, cmp.Or(addedErr, err)
}

// applyAccount sets all that makes an account differ from the CLI's own sign-in.
func (l *Launch) applyAccount(a Account, m plugin.Manifest, own map[string]string) (err error) {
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
	return l.chooseHome(a, m, own)
}

// revealsKey reports whether a value holds the gateway's key, as the variable that a ${VAR} read it from does.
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

// Login runs the CLI's own sign-in in the launch's home.
func (l Launch) Login(ctx context.Context, listing adapter.Listing, way plugin.Way, in io.Reader, out, errOut io.Writer) error {
	program, err := l.program(listing)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, program, slices.Concat(listing.CLI.Args, way.Login)...)
	// Run outside the workspace, where an agent may have written settings for the CLI.
	command.Dir = "/"
	command.Env = l.Vars
	command.Stdin, command.Stdout, command.Stderr = in, out, errOut
	if err := command.Run(); err != nil {
		return fmt.Errorf("`%s %s` failed: %w", program, strings.Join(way.Login, " "), err)
	}
	quota.Forget(listing.Name, l.Name)
	return nil
}

// Server returns the address that the account's key goes to, or "".
func (l Launch) Server() string {
	if l.server == nil {
		return ""
	}
	return l.server.URL
}

// Fingerprints returns the fingerprints of the account's keys, by variable. It is never nil.
func (l Launch) Fingerprints() map[string]string {
	fingerprints := map[string]string{}
	maps.Copy(fingerprints, l.fingerprints)
	return fingerprints
}

// KeyID returns a fingerprint of all the account's keys, or of its server if it has none.
func (l Launch) KeyID() string {
	return secret.Fingerprint(cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(l.Secrets))), "\n"), l.Server()))
}
