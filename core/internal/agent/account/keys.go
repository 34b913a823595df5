package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/sdk/plugin"
)

// inGateway stands in for a key in a variable, until a session replaces it with a token.
const inGateway = "(kept in hmz's gateway)"

// Conditions are what a CLI's choice of a key depends on, other than its account.
type Conditions struct {
	Model, Workdir string
	Around         Surroundings
	// Shared names the variables that the user gives to the flow's commands too. They are left as they are.
	Shared []string
	// Trusted says that the user trusts the project's settings for the CLI.
	Trusted bool
	// Fenced says that the CLI will run in a fence on this machine.
	Fenced bool
	// Granted are the paths that the role's grant or the user's settings open by name.
	Granted []string
}

// named returns the names of the variables that the user gave on purpose.
func (c Conditions) named() []string {
	return slices.AppendSeq(slices.Clone(c.Shared), maps.Keys(settings.Environ(c.Around.Given)))
}

// KeepKeys puts behind the gateway the keys that the CLI would take from its variables,
// or its own settings, and withholds those that it would not use. It changes no file.
// It also learns who pays, and what the fence must open for that.
func (l Launch) KeepKeys(ctx context.Context, listing adapter.Listing, on Conditions) (Launch, error) {
	if on.Fenced {
		l.written = l.findWrittenKeys(listing, on)
	}
	if l.Upstream != nil || l.direct && !listing.Manifest.NamesPayer {
		l.withholdWritten(listing, nil)
		return l, nil
	}
	vars := settings.Environ(l.Vars)
	known := maps.Clone(vars)
	if l.Name == "" { // the CLI's own settings may refer to any variable of the shell
		known = settings.Environ(slices.Concat(on.Around.Known, l.Vars))
	}
	use, err := l.survey(ctx, listing, on, known)
	l.Declined = declinedOf(use, known)
	if len(l.Declined) > 0 { // without those keys the CLI may choose differently
		for _, name := range l.Declined {
			delete(known, name)
			delete(vars, name)
		}
		use, err = l.survey(ctx, listing, on, known)
	}
	if err != nil {
		return l, err
	}
	l.learn(listing, use)
	l.divideKeys(listing.Manifest, on, use, known, vars)
	l.withholdWritten(listing, use.Spare)
	l.Vars = nil
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		l.Vars = append(l.Vars, name+"="+vars[name])
	}
	return l, nil
}

// divideKeys edits vars, the CLI's environment, as the adapter's answer says: each key
// is withheld, put behind a relay, or left for the CLI to hold. known has their values.
func (l *Launch) divideKeys(m plugin.Manifest, on Conditions, use plugin.KeyUse, known, vars map[string]string) {
	isShared := func(name string) bool { return slices.Contains(on.Shared, name) }
	var hidden []string // the keys that the CLI must not see
	for _, name := range use.Unused {
		if l.direct || isShared(name) {
			continue
		}
		if IsSecret(m, name, known[name]) {
			hidden = append(hidden, secret.Clean(known[name]))
		}
		delete(vars, name)
	}
	for _, route := range use.Routes {
		relay := newRelay(route, known, networkOf(m, use.Network, known))
		relay.written = l.written.routedBy(route, use.Routes)
		if len(route.Written) > 0 && len(relay.written)+len(relay.values) == 0 {
			continue
		}
		if l.direct || relay.Host() == "" || slices.ContainsFunc(relay.variables(), isShared) {
			use.Held = append(use.Held, relay.variables()...)
			continue
		}
		for _, name := range relay.variables() {
			vars[name] = inGateway
		}
		if secret.LooksLikeKey(vars[route.Variable]) {
			vars[route.Variable] = inGateway
		}
		l.Relays = append(l.Relays, relay)
		hidden = append(hidden, relay.secrets()...)
	}
	// A hidden key must not reach the CLI under another name, unless the user gave that on purpose.
	named := on.named()
	maps.DeleteFunc(vars, func(name, value string) bool {
		return !slices.Contains(named, name) && slices.ContainsFunc(hidden, func(key string) bool { return reveals(value, key) })
	})
	l.Secrets = slices.Concat(l.Secrets, hidden)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(use.Held))) {
		if known[name] == "" || vars[name] == inGateway {
			continue
		}
		vars[name] = known[name]
		if IsSecret(m, name, known[name]) {
			l.Held = append(l.Held, name)
			l.Secrets = append(l.Secrets, known[name])
		}
	}
}

// AsksDirect reports whether the user has asked that the CLI hold its keys itself.
func (l Launch) AsksDirect() bool { return l.direct }

// survey asks the adapter which keys the CLI would use. The adapter sees only the names of
// secrets and of unrelated variables. If it cannot say, the CLI holds its keys itself.
func (l Launch) survey(ctx context.Context, listing adapter.Listing, on Conditions, known map[string]string) (plugin.KeyUse, error) {
	m := listing.Manifest
	hushed := m.Hush().Hushed
	if !m.RoutesKeys {
		return m.GoDirect(), nil
	}
	survey := plugin.Survey{
		Name: listing.Name, Model: on.Model, Workdir: on.Workdir, Home: cmp.Or(l.Home, listing.Home(on.Workdir)),
		Account: l.Name != "" || len(l.Variables) > 0, Variables: l.Variables, Env: map[string]string{},
		Named: on.named(),
		Args:  l.Args, Direct: l.direct, Trusted: on.Trusted,
	}
	anySecret := false
	for name, value := range known {
		isSecret := IsSecret(m, name, value) || strings.HasSuffix(name, "_HEADERS")
		maySee := slices.Contains(hushed, name) || m.Surveys(name) || strings.HasSuffix(name, "_BASE_URL") || name == "HOME" || strings.HasPrefix(name, "XDG_")
		switch {
		case value == "":
		case maySee && !isSecret:
			survey.Env[name] = value
		default:
			survey.Env[name] = "${" + name + "}"
			anySecret = anySecret || isSecret
		}
	}
	if len(l.written.files) > 0 && fence.Probe().Namespaces {
		survey.Written, survey.Settings = l.written.places(), l.written.plain
	}
	if !anySecret && !m.NamesPayer && len(survey.Written) == 0 { // this spares most runs from starting the adapter
		return plugin.KeyUse{}, nil
	}
	use, err := listing.Keys(ctx, survey)
	if err == nil && use.Refusal != "" {
		err = errors.New(use.Refusal)
	}
	return use, err
}

// networkOf returns the proxies and authorities that the CLI would use. Its own settings override known.
func networkOf(m plugin.Manifest, own, known map[string]string) proxy.Network {
	getenv := func(name string) string {
		if value, set := own[strings.ToUpper(name)]; set {
			return fillIn(value, known)
		}
		return known[name]
	}
	network := proxy.NetworkOf(getenv, m.Authority)
	network.Unchecked = getenv("NODE_TLS_REJECT_UNAUTHORIZED") == "0"
	return network
}

// fillIn replaces each ${NAME} of a variable that is set.
func fillIn(text string, known map[string]string) string {
	var pairs []string
	for name, value := range known {
		if reference := "${" + name + "}"; strings.Contains(text, reference) {
			pairs = append(pairs, reference, value)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// reveals reports whether a variable's value holds a key.
func reveals(value, key string) bool {
	// A shorter key is a placeholder such as "lm-studio", which could be part of PATH.
	const leastWhole, leastPart = 8, 16
	return len(key) >= leastWhole && secret.Clean(value) == key || len(key) >= leastPart && strings.Contains(value, key)
}

// Payer names the sign-in or the key that the CLI spends, once [Launch.KeepKeys] has asked its
// adapter. Where only the CLI knows, it names all that the CLI has to choose from.
func (l Launch) Payer(listing adapter.Listing) plugin.Payer {
	account := listing.Name + "@" + l.Name
	payer := l.payer
	switch {
	case l.keyVariable != "" && l.Name == Shell:
		return plugin.KeyIn(l.keyVariable).At(listing.Manifest, l.Server())
	case l.keyVariable != "":
		return plugin.Payer{Words: "the key of " + account}.At(listing.Manifest, l.Server())
	case l.Upstream != nil:
		payer = plugin.NoKey.At(listing.Manifest, l.Server())
	case payer.SignedOut:
		payer.Words = "nobody, as " + listing.Name + " is signed out"
	case payer.Words == "" && l.Name != "":
		return plugin.Payer{Words: "the account " + account}
	case payer.Words == "":
		payer.Words = l.choices(listing)
	}
	if l.Name != "" {
		payer.Words += " (" + account + ")"
	}
	return payer
}

// choices lists what the CLI could pay with, for one whose adapter names no payer.
func (l Launch) choices(listing adapter.Listing) string {
	own := listing.Name + "'s own sign-in or settings"
	keys := slices.Clone(l.Held)
	for _, relay := range l.Relays {
		keys = append(keys, relay.variables()...)
	}
	for _, variable := range l.Vars {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(listing.Manifest.Hushed, name) && IsSecret(listing.Manifest, name, value) {
			keys = append(keys, name)
		}
	}
	if len(keys) == 0 {
		return own
	}
	slices.Sort(keys)
	return fmt.Sprintf("%s or %s, as it chooses", strings.Join(slices.Compact(keys), ", "), own)
}

// declinedOf names the variables that hold a key which the user has turned down in the CLI.
func declinedOf(use plugin.KeyUse, known map[string]string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(use.Declined)) {
		key := secret.Clean(known[name])
		if slices.ContainsFunc(use.Declined[name], func(ending string) bool { return ending != "" && strings.HasSuffix(key, ending) }) {
			names = append(names, name)
		}
	}
	return names
}

// learn notes the payer, the paths and hosts to open, and the notes in the adapter's answer.
func (l *Launch) learn(listing adapter.Listing, use plugin.KeyUse) {
	l.payer = use.Payer
	l.Reads = slices.Concat(l.Reads, use.Reach.Reads)
	l.SignIns = slices.DeleteFunc(slices.Clone(use.Reach.Reads), func(path string) bool { return !filepath.IsAbs(path) })
	l.Hosts = slices.Concat(l.Hosts, use.Reach.Hosts)
	l.Notes = use.Notes
	for _, name := range l.Declined {
		l.Notes = append(l.Notes, fmt.Sprintf("%s does not get %s, since you have declined that key in %[1]s; to spend it, use %[1]s@%[3]s", listing.Name, name, Shell))
	}
}

// Own returns the launch that a run would use if the user named no account. It writes nothing.
func Own(ctx context.Context, listing adapter.Listing, user *settings.Settings, on Conditions) (Launch, error) {
	l, err := Account{CLI: listing.Name, Name: Local}.plan(listing, user, on.Around)
	if err != nil {
		return Launch{}, err
	}
	return l.KeepKeys(ctx, listing, on)
}

// A Relay is a server that the CLI chose by its own settings, and whose keys the gateway keeps.
type Relay struct {
	plugin.Route // with its URL filled in
	network      proxy.Network
	values       map[string]string // the keys and headers, by variable
	written      []string          // the keys in the CLI's settings
}

func newRelay(route plugin.Route, known map[string]string, network proxy.Network) Relay {
	route.URL = secret.Clean(fillIn(route.URL, known))
	r := Relay{Route: route, network: network, values: map[string]string{}}
	for _, name := range slices.AppendSeq(slices.Concat(route.Keys, []string{route.HeaderLines}), maps.Values(route.Headers)) {
		if value := secret.Clean(known[name]); value != "" {
			r.values[name] = value
		}
	}
	return r
}

// Host returns the server's host, or "" if its URL is not http or https.
func (r Relay) Host() string {
	parsed, err := url.Parse(r.URL)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	return parsed.Host
}

func (r Relay) variables() []string { return slices.Sorted(maps.Keys(r.values)) }

func (r Relay) secrets() (keys []string) {
	for _, swap := range r.Lend(map[string]string{}).Swaps {
		keys = append(keys, strings.TrimPrefix(swap.Key, "Bearer "))
	}
	return append(keys, r.written...)
}

// Lend sets each of the relay's variables in env, with a token instead of the key, and
// returns the server that swaps the keys back in. A token that env already has is reused.
func (r Relay) Lend(env map[string]string) gateway.Upstream {
	server := gateway.Upstream{URL: r.URL, Network: r.network, Services: r.Services}
	lend := func(variable, header string) {
		if r.values[variable] != "" {
			env[variable] = cmp.Or(env[variable], gateway.NewToken())
			server.Swaps = append(server.Swaps, gateway.Swap{Token: env[variable], Key: r.values[variable], Header: header})
		}
	}
	for _, variable := range r.Keys {
		lend(variable, "")
	}
	for header, variable := range r.Headers {
		lend(variable, header)
	}
	var lines []string
	for line := range strings.Lines(r.values[r.HeaderLines]) {
		header, value, _ := strings.Cut(line, ":")
		header, value = strings.TrimSpace(header), strings.TrimSpace(value)
		if value != "" && (gateway.NamesCredential(header) || secret.LooksLikeKey(value)) {
			swap := gateway.Swap{Token: gateway.NewToken(), Key: value, Header: header}
			server.Swaps = append(server.Swaps, swap)
			line = header + ": " + swap.Token
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	if lines != nil {
		env[r.HeaderLines] = strings.Join(lines, "\n")
	}
	return server
}

// ServerVariable returns the NAME=value that would send the [Shell] account to the server
// to which this launch relays the CLI's key. It returns "" if there is no such relay.
func (l Launch) ServerVariable(m plugin.Manifest) string {
	for _, relay := range l.Relays {
		if slices.ContainsFunc(m.KeyVariables(), func(name string) bool { return relay.values[name] != "" }) {
			return m.Endpoint + "=" + relay.URL
		}
	}
	return ""
}
