package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"unicode"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence/proxy"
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
	// SignIns are those of Reads that lead to a cloud's sign-in, by absolute paths. They are for the CLI, not its tools.
	SignIns []string
	// Upstream is where the gateway sends the CLI's requests. If nil, the CLI calls its server itself.
	Upstream *gateway.Upstream

	// [Launch.KeepKeys] sets these.
	Relays   []Relay  // the servers whose keys the gateway keeps
	Held     []string // the variables with a key that the CLI holds itself
	Declined []string // the variables that are withheld, because the user declined their key in the CLI
	Notes    []string // what to tell the user
	// Exposure, unless nil, refuses to start the CLI on this machine, where its agent could read a secret in the CLI's own files.
	Exposure error

	Secrets         []string // values to mask
	DefaultModel    string
	DisallowedTools []string

	server       *gateway.Upstream // the server that the variables name, even if the CLI goes direct
	payer        plugin.Payer      // who pays, as the adapter names it
	keyVariable  string            // the account's own variable that held the server's key
	context      *contextSize      // nil without an account
	fingerprints map[string]string // of the account's keys, by variable
	written      writtenKeys       // in the CLI's own settings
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
	if err == nil {
		a, err = a.upgradeKey(listing.Manifest)
	}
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
		l.server.Network = proxy.NetworkOf(func(name string) string { return all[name] }, m.Authority)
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

// KeyVariable names the account's own variable that has the key for [Launch.Server], or is "".
func (l Launch) KeyVariable() string { return l.keyVariable }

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

// headersSuffix ends the variables that hold `Name: value` lines for the model's server.
const headersSuffix = "_CUSTOM_HEADERS"

// serverOf returns the server that the variables point at, with any key for it. It returns
// nil if the manifest names no keys, or if the variables switch the CLI to a cloud's sign-in.
func serverOf(m plugin.Manifest, vars map[string]string) *gateway.Upstream {
	if len(m.Keys) == 0 || slices.ContainsFunc(m.Clouds, func(c plugin.Cloud) bool { return c.On(func(name string) string { return vars[name] }) }) {
		return nil
	}
	server := &gateway.Upstream{URL: strings.TrimRight(cmp.Or(secret.Clean(vars[m.Endpoint]), m.DefaultURL), "/"), Headers: map[string]string{}}
	key := keyIn(m, vars)
	server.Key = secret.Clean(vars[key.Variable])
	server.Bearer = key.Bearer
	for _, name := range headerVariables(m) {
		for line := range strings.Lines(vars[name]) {
			if header, value, ok := strings.Cut(line, ":"); ok {
				server.Headers[strings.TrimSpace(header)] = strings.TrimSpace(value)
			}
		}
	}
	return server
}

// keyIn returns the first of the manifest's keys that is set, if any.
func keyIn(m plugin.Manifest, vars map[string]string) plugin.Key {
	for _, key := range m.Keys {
		if secret.Clean(vars[key.Variable]) != "" {
			return key
		}
	}
	return plugin.Key{}
}

func headerVariables(m plugin.Manifest) []string {
	return slices.DeleteFunc(slices.Clone(m.Hushed), func(name string) bool { return !strings.HasSuffix(name, headersSuffix) })
}

// route puts an account that has a key behind the gateway. It removes from own the
// address, the key and the headers, which the gateway adds instead of the CLI.
func (l *Launch) route(a Account, m plugin.Manifest, own map[string]string) error {
	for _, alias := range m.EndpointAliases {
		if address := cmp.Or(own[m.Endpoint], own[alias]); address != "" {
			own[m.Endpoint] = address
		}
		delete(own, alias)
	}
	server := serverOf(m, own)
	if server == nil || server.Key == "" && own[m.Endpoint] == "" {
		return nil
	}
	if server.URL == "" {
		return fmt.Errorf("it has a key but no server; set %s", m.Endpoint)
	}
	// A stored address was accepted when it was given, perhaps by older rules, so plain http is not refused now.
	stored := own[m.Endpoint] == a.Env[m.Endpoint]
	if err := CheckURL(server.URL, server.Key != "" && !stored); err != nil {
		return fmt.Errorf("%s: %w", m.Endpoint, err)
	}
	if err := checkKey(server.Key); err != nil {
		return err
	}
	l.server = server
	if server.Key != "" {
		l.keyVariable = keyIn(m, own).Variable
		l.Secrets = append(l.Secrets, server.Key)
	} else if a.Recipe == "" {
		return nil // an address without a key is a proxy for the CLI's own sign-in, so the CLI goes direct
	}
	if a.Direct && server.Key != "" {
		return nil
	}
	l.Upstream = server
	if slices.ContainsFunc(l.Args, func(arg string) bool { return strings.Contains(arg, server.URL) }) {
		l.Args = nil // they name the server, so the CLI would bypass the gateway
	}
	delete(own, m.Endpoint)
	for _, key := range m.Keys {
		delete(own, key.Variable)
	}
	for _, name := range headerVariables(m) {
		delete(own, name)
	}
	return nil
}

func checkKey(key string) error {
	if name, value, _ := strings.Cut(key, "="); secret.NamesKey(name) && value != "" || strings.Trim(key, `"'`) != key {
		return errors.New("the key has quotes round it, or a variable's name before it; give the key alone")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII-1 }) {
		return errors.New("the key has a space, a line break or a character outside ASCII in it; copy it again")
	}
	return nil
}

// fromShell returns the hushed variables that [Shell] takes from the shell: the keys,
// and the settings that do not select another way to sign in.
func fromShell(m plugin.Manifest, shell map[string]string) map[string]string {
	taken := map[string]string{}
	for _, name := range m.Hush().Hushed {
		signsIn := slices.ContainsFunc(strings.Split(name, "_"), secret.NamesKey)
		if value, set := shell[name]; set && !signsIn {
			taken[name] = value
		}
	}
	for _, cloud := range m.Clouds {
		delete(taken, cloud.Switch)
	}
	for variable := range maps.Values(m.Moves) {
		delete(taken, variable)
	}
	for _, key := range m.Keys {
		if value := shell[key.Variable]; value != "" {
			taken[key.Variable] = value
		}
	}
	return taken
}

func missingShellKey(m plugin.Manifest) error {
	if len(m.Keys) == 0 {
		return errors.New("the gateway does not speak this CLI's API; leave out @env, and the CLI reads the shell itself")
	}
	return fmt.Errorf("the shell has no key; export %s", strings.Join(m.KeyVariables(), " or "))
}

// callPaths end the URLs of single API calls, which people paste instead of the server's base URL.
var callPaths = []string{"/v1/messages", "/v1/responses", "/chat/completions"}

// CheckURL refuses an address that no key may be sent to. Its errors do not
// repeat the address, which may hold a password.
func CheckURL(address string, keyed bool) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return errors.New("the URL must start with https:// or http://, and name a host")
	case parsed.User != nil:
		return errors.New("the URL holds a user name or a password; take it out, and give the key on stdin")
	case strings.ContainsAny(address, "?#"):
		return errors.New("the URL has a query or a fragment; take it out")
	case slices.ContainsFunc(callPaths, func(path string) bool { return strings.HasSuffix(strings.TrimRight(parsed.Path, "/"), path) }):
		return errors.New("the URL is that of one call; give the server's, which ends at /v1 or before")
	case keyed && parsed.Scheme == "http" && !isLoopback(parsed.Hostname()):
		return errors.New("over http:// the key would cross the network in the clear; use https://, or a tunnel to localhost")
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
