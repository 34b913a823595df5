package account

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

// A Relay is a server that the CLI chose by its own settings, and whose keys the gateway keeps.
type Relay struct {
	plugin.Route // with its URL filled in
	network      gateway.Network
	values       map[string]string // the keys and headers, by variable
}

func newRelay(route plugin.Route, known map[string]string, network gateway.Network) Relay {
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
	return keys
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
