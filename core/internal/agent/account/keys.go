package account

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// inGateway is the value of a variable until a session gives it a token.
const inGateway = "(kept in hmz's gateway)"

// An Occasion is what a CLI's choice of a key depends on, beside its account.
type Occasion struct {
	Model, Workdir string
	Around         Surroundings
	// Shared names the variables that the user gives to the flow's commands too. They are left as they are.
	Shared []string
	// Trusted says that the user trusts the project's settings for the CLI.
	Trusted bool
}

// KeepKeys puts behind the gateway the keys that the CLI would take from its variables by
// itself, and withholds those that it would not use. Its home and its settings stay as they are.
// It also learns who pays, and what the fence must open for that.
func (l Launch) KeepKeys(ctx context.Context, listing adapter.Listing, on Occasion) (Launch, error) {
	if l.Upstream != nil || l.direct && !listing.Manifest.NamesPayer {
		return l, nil
	}
	vars := settings.Environ(l.Vars)
	known := maps.Clone(vars)
	if l.Name == "" { // the CLI's settings may name any variable of the shell's
		known = settings.Environ(slices.Concat(on.Around.Known, l.Vars))
	}
	use, err := l.survey(ctx, listing, on, known)
	l.Declined = declinedOf(use, known)
	if len(l.Declined) > 0 {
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
	if l.direct {
		use.Unused = nil
	}
	named := slices.AppendSeq(slices.Clone(on.Shared), maps.Keys(settings.Environ(on.Around.Given)))
	isShared := func(name string) bool { return slices.Contains(on.Shared, name) }
	var kept []string // the values that no variable may hold
	for _, name := range slices.DeleteFunc(use.Unused, isShared) {
		if IsSecret(listing.Manifest, name, known[name]) {
			kept = append(kept, secret.Clean(known[name]))
		}
		delete(vars, name)
	}
	for _, route := range use.Routes {
		relay := newRelay(route, known, networkOf(listing.Manifest, use.Network, known))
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
		l.Relays, kept = append(l.Relays, relay), append(kept, relay.secrets()...)
	}
	maps.DeleteFunc(vars, func(name, value string) bool {
		return !slices.Contains(named, name) && slices.ContainsFunc(kept, func(key string) bool { return reveals(value, key) })
	})
	l.Secrets = slices.Concat(l.Secrets, kept)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(use.Held))) {
		if known[name] == "" || vars[name] == inGateway {
			continue
		}
		vars[name] = known[name]
		if IsSecret(listing.Manifest, name, known[name]) {
			l.Held, l.Secrets = append(l.Held, name), append(l.Secrets, known[name])
		}
	}
	l.Vars = nil
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		l.Vars = append(l.Vars, name+"="+vars[name])
	}
	return l, nil
}

// AsksDirect reports whether the user has asked that the CLI hold its keys itself.
func (l Launch) AsksDirect() bool { return l.direct }

// survey asks the adapter. The CLI of one that cannot say holds whatever it signs in with.
func (l Launch) survey(ctx context.Context, listing adapter.Listing, on Occasion, known map[string]string) (plugin.KeyUse, error) {
	m := listing.Manifest
	hushed := m.Hush().Hushed
	if !m.RoutesKeys {
		return m.GoDirect(), nil
	}
	survey := plugin.Survey{
		Name: listing.Name, Model: on.Model, Workdir: on.Workdir, Home: cmp.Or(l.Home, listing.Home(on.Workdir)),
		Account: l.Name != "" || len(l.Variables) > 0, Variables: l.Variables, Env: map[string]string{},
		Named: slices.AppendSeq(slices.Clone(on.Shared), maps.Keys(settings.Environ(on.Around.Given))),
		Args:  l.Args, Direct: l.direct, Trusted: on.Trusted,
	}
	anySecret := false
	for name, value := range known {
		isSecret := IsSecret(m, name, value) || strings.HasSuffix(name, "_HEADERS")
		isOpen := slices.Contains(hushed, name) || m.Surveys(name) || strings.HasSuffix(name, "_BASE_URL") || name == "HOME" || strings.HasPrefix(name, "XDG_")
		switch {
		case value == "":
		case isOpen && !isSecret:
			survey.Env[name] = value
		default:
			survey.Env[name], anySecret = "${"+name+"}", anySecret || isSecret
		}
	}
	if !anySecret && !m.NamesPayer { // which spares most runs the adapter's start
		return plugin.KeyUse{}, nil
	}
	use, err := listing.Keys(ctx, survey)
	if err == nil && use.Refusal != "" {
		err = errors.New(use.Refusal)
	}
	return use, err
}

// networkOf returns the way out that the CLI would take.
func networkOf(m plugin.Manifest, own, known map[string]string) gateway.Network {
	getenv := func(name string) string {
		if value, set := own[strings.ToUpper(name)]; set {
			return fillIn(value, known)
		}
		return known[name]
	}
	network := gateway.NetworkOf(getenv, m.Authority)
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

// reveals finds a key in a variable's value.
func reveals(value, key string) bool {
	// A shorter key is a placeholder such as "lm-studio", which could be part of PATH.
	const leastWhole, leastPart = 8, 16
	return len(key) >= leastWhole && secret.Clean(value) == key || len(key) >= leastPart && strings.Contains(value, key)
}
