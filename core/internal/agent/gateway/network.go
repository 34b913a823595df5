package gateway

import (
	"net/http"

	"hmz.local/core/internal/machine/fence/proxy"
)

// A Network is the way to a server that the CLI itself would take.
type Network = proxy.Network

// NetworkOf is [proxy.NetworkOf].
func NetworkOf(getenv func(string) string, authority string) Network {
	return proxy.NetworkOf(getenv, authority)
}

// transport returns the gateway's one for a network, so that its sessions share connections.
func (g *Gateway) transport(n Network) *http.Transport {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.transports[n] == nil {
		g.transports[n] = n.Transport()
	}
	return g.transports[n]
}
