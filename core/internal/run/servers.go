package run

import (
	"errors"
	"maps"
	"slices"

	"hmz.local/core/internal/agent/toolserver"
)

// resolveServers looks up the variables and headers of a role's MCP servers.
func (r *Run) resolveServers(role string) (servers []toolserver.Server, err error) {
	configured := r.user.Scopes.Servers(role)
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		c := configured[name]
		vars, varsErr := r.scopes.Resolve(c.Env)
		headers, headersErr := r.scopes.Resolve(c.Headers)
		server := toolserver.Server{Name: name, Command: c.Command, Vars: vars.Environ(), URL: c.URL, Headers: map[string]string{}}
		for header, v := range headers {
			server.Headers[header] = v.Value
		}
		servers, err = append(servers, server), errors.Join(err, varsErr, headersErr)
	}
	return servers, err
}
