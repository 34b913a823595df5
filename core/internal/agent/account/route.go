package account

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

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
		return nil // a sign-in that goes through a proxy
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
