package agent

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// Relayed reports whether the gateway keeps keys for a CLI that otherwise runs as its user has set it up.
func (a Agent) Relayed() bool { return len(a.Account.Relays) > 0 }

// openRelays gives the CLI a token for each key that the gateway keeps, and the
// addresses at which those are good. They end when the session disconnects.
func (s *Session) openRelays(ctx context.Context, spec *plugin.Spec) error {
	if !s.agent.Relayed() {
		return nil
	}
	gate, err := s.reachGate(ctx)
	if err != nil {
		return err
	}
	env := map[string]string{}
	spec.Routes = map[string]plugin.Endpoint{}
	for _, relay := range s.agent.Account.Relays {
		route := s.routeTo(relay.Lend(env))
		if s.canIntercept(relay) {
			if err := s.intercept(gate, route, relay.CommandsSource, env); err != nil {
				return err
			}
			continue
		}
		address, release := gate.Relay(route)
		s.releases = append(s.releases, release)
		endpoint := plugin.Endpoint{URL: strings.Replace(address, gate.Addr(), s.gateAddr, 1), Host: relay.Host()}
		if len(relay.Keys) > 0 {
			endpoint.Token = env[relay.Keys[0]]
		}
		if relay.Variable != "" {
			env[relay.Variable] = endpoint.URL
		}
		spec.Routes[relay.Name] = endpoint
	}
	vars := settings.Environ(s.berth.Account.Vars)
	maps.Copy(vars, env)
	s.berth.Account.Vars = nil
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		s.berth.Account.Vars = append(s.berth.Account.Vars, name+"="+vars[name])
	}
	return nil
}

// reachGate returns the gateway, to which gateAddr then leads from the CLI's machine.
func (s *Session) reachGate(ctx context.Context) (*gateway.Gateway, error) {
	gate, err := s.crew.gate()
	if err != nil || s.gateAddr != "" {
		return gate, err
	}
	s.gateAddr = gate.Addr()
	if s.far != nil {
		s.gateAddr, err = s.far.Forward(ctx, gate.Addr())
	}
	return gate, err
}

// canIntercept reports whether the gateway may be the CLI's proxy. That leads to the whole
// network of this machine, so it is only for a CLI that has that anyway.
func (s *Session) canIntercept(relay account.Relay) bool {
	isHere := s.far == nil && s.placement.Near == nil && len(s.placement.Sidecars) == 0
	isOnline := s.env.Site == nil || s.env.Request().Online()
	return relay.CommandsSource != "" && isHere && isOnline
}

// intercept makes the gateway the CLI's proxy, by variables in env. The agent's commands get
// the user's own values back, from the script that the variable source names.
func (s *Session) intercept(gate *gateway.Gateway, route gateway.Route, source string, env map[string]string) error {
	interception, release, err := gate.Intercept(route)
	if err != nil {
		return err
	}
	s.releases = append(s.releases, release)
	users := settings.Environ(s.berth.Account.Vars)
	trusted, _ := os.ReadFile(users["NODE_EXTRA_CA_CERTS"]) // mostly there is none
	authorities, err := s.files.WriteScratch("authorities.pem", slices.Concat(interception.Certificate, trusted))
	if err != nil {
		return err
	}
	const loopback = "localhost,127.0.0.1,::1"
	changed := map[string]string{"https_proxy": interception.Proxy, "no_proxy": loopback, "NO_PROXY": loopback, "NODE_EXTRA_CA_CERTS": authorities}
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if value, set := users[name]; set {
			env["HMZ_OWN_"+name] = value
			fmt.Fprintf(&script, "export %s=\"$HMZ_OWN_%[1]s\"\n", name)
		} else {
			fmt.Fprintf(&script, "unset %s\n", name)
		}
	}
	if users[source] != "" {
		env["HMZ_OWN_"+source] = users[source]
		fmt.Fprintf(&script, "if [ -f \"$HMZ_OWN_%s\" ]; then . \"$HMZ_OWN_%[1]s\"; fi\n", source)
	}
	maps.Copy(env, changed)
	env[source], err = s.files.WriteScratch("own-network.sh", []byte(script.String()))
	return err
}
