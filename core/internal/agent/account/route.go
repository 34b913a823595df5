package account

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

// headersSuffix ends the variables that hold `Name: value` lines for the model's server.
const headersSuffix = "_CUSTOM_HEADERS"

// serverOf returns the server of the CLI's dialect that the variables point
// at, with any key for it. It is nil under a cloud's sign-in.
func serverOf(m plugin.Manifest, vars map[string]string) *gateway.Upstream {
	if len(m.Keys) == 0 || slices.ContainsFunc(m.Clouds, func(c plugin.Cloud) bool { return c.On(func(name string) string { return vars[name] }) }) {
		return nil
	}
	server := &gateway.Upstream{URL: strings.TrimRight(cmp.Or(secret.Clean(vars[m.Endpoint]), m.DefaultURL), "/"), Headers: map[string]string{}}
	key := keyIn(m, vars)
	server.Key, server.Bearer = secret.Clean(vars[key.Variable]), key.Bearer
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

// route puts a key account behind the gateway, and takes from own all that the
// gateway adds in the CLI's stead.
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
	// A stored address was checked when it was given, perhaps by other rules.
	vouched := own[m.Endpoint] == a.Env[m.Endpoint]
	if err := CheckURL(server.URL, server.Key != "" && !vouched); err != nil {
		return fmt.Errorf("%s: %w", m.Endpoint, err)
	}
	if err := checkKey(server.Key); err != nil {
		return err
	}
	if l.server = server; server.Key != "" {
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
		l.Args = nil // they wire the server in, and would outrank the gateway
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

// fromShell returns what [Shell] takes of the hushed variables: the key, and
// the choices that are no other way to sign in.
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
