package proxy

import (
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// A Forward is an address on the host's loopback that stays reachable offline.
// Clients do not ask a proxy for those.
type Forward struct {
	At netip.AddrPort // where a client inside connects
	To string         // host:port, as the policy has it
}

// Forwards returns the loopback addresses among hosts.
func Forwards(hosts []string) (forwards []Forward) {
	for _, entry := range hosts {
		parsed := url.URL{Host: entry}
		host, ports := parsed.Hostname(), []string{parsed.Port()}
		address, _ := netip.ParseAddr(host)
		if strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") {
			address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
		if !address.IsLoopback() {
			continue
		}
		if ports[0] == "" {
			ports = []string{"443", "80"}
		}
		for _, port := range ports {
			if at, err := netip.ParseAddrPort(net.JoinHostPort(address.Unmap().String(), port)); err == nil {
				forwards = append(forwards, Forward{at, net.JoinHostPort(host, port)})
			}
		}
	}
	return forwards
}
