package account

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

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

// choices is for a CLI whose adapter names no payer.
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

// learn takes from the adapter's answer all that is not about the gateway.
func (l *Launch) learn(listing adapter.Listing, use plugin.KeyUse) {
	l.payer = use.Payer
	l.Reads = slices.Concat(l.Reads, use.Reach.Reads)
	l.Hosts = slices.Concat(l.Hosts, use.Reach.Hosts)
	l.Notes = use.Notes
	for _, name := range l.Declined {
		l.Notes = append(l.Notes, fmt.Sprintf("%s does not get %s, since you have declined that key in %[1]s; to spend it, use %[1]s@%[3]s", listing.Name, name, Shell))
	}
}

// Own returns how a run would start the CLI with no account named. It writes nothing.
func Own(ctx context.Context, listing adapter.Listing, user *settings.Settings, on Occasion) (Launch, error) {
	l, err := Account{CLI: listing.Name, Name: Local}.plan(listing, user, on.Around)
	if err != nil {
		return Launch{}, err
	}
	return l.KeepKeys(ctx, listing, on)
}
