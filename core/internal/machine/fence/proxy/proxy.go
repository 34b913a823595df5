// Package proxy is the only way out of an offline fence: an HTTP proxy that passes only the hosts that it was
// given. It also connects through the user's own proxy, both for that and for the rest of hmz.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	patience = 30 * time.Second
	// lookupPatience is short, since behind a company's proxy there may be no answer for outside names.
	lookupPatience = 2 * time.Second
)

var errLocal = errors.New("it leads to this machine or its link, and a wildcard does not open those")

// lookUp is replaced by tests.
var lookUp = net.DefaultResolver.LookupNetIP

// An Exit is the way out of one offline fence.
type Exit struct {
	Hosts []string
	// Network must come from hmz's own variables, and not from the fenced process's. An agent may have
	// chosen those, and could name any host as its proxy.
	Network Network
	// Blocked, unless nil, is told of each host:port that is refused.
	Blocked func(host string)
	// Failed, unless nil, is told why the user's proxy did not lead to an allowed host.
	Failed func(text string)
}

// Serve answers on listener until ctx ends, and then ends every connection.
func (e Exit) Serve(ctx context.Context, listener net.Listener) {
	usual := newUpstream(ctx, e.Network.route(), e.unreachable)
	// Anyone may own a name that matches a wildcard, and point it at this machine. So such a name may not
	// lead to a local address.
	wary := e.Network.route()
	wary.control = refuseLocal
	direct := newUpstream(ctx, wary, e.unreachable)

	serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := AddressOf(r.URL)
		pattern, admitted := Match(e.Hosts, address)
		switch {
		case r.URL.Host == "":
			http.Error(w, "this is the proxy of hmz's fence, not a server", http.StatusBadRequest)
		case !admitted:
			e.refuse(w, address)
		case !strings.HasPrefix(pattern, "*"):
			usual.ServeHTTP(w, r)
		case !e.isProxied(r):
			direct.ServeHTTP(w, r)
		case leadsHere(r.Context(), r.URL.Hostname()):
			e.unreachable(w, r, errLocal)
		default:
			usual.ServeHTTP(w, r)
		}
	}))
}

func (e Exit) refuse(w http.ResponseWriter, address string) {
	if e.Blocked != nil {
		e.Blocked(address)
	}
	http.Error(w, "hmz's fence does not let this role reach "+address, http.StatusForbidden)
}

// isProxied reports whether a request would go through the user's proxy, even if that proxy's URL is malformed.
func (e Exit) isProxied(r *http.Request) bool {
	server := r.URL
	if r.Method == http.MethodConnect {
		server = &url.URL{Scheme: "https", Host: AddressOf(r.URL)}
	}
	via, err := e.Network.proxyFor(server)
	return via != nil || err != nil
}

func (e Exit) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	text := fmt.Sprintf("hmz's fence allows %s, but cannot reach it: %v", AddressOf(r.URL), err)
	if e.Failed != nil && e.isProxied(r) && r.Context().Err() == nil {
		e.Failed(text)
	}
	http.Error(w, text, http.StatusBadGateway)
}

func refuseLocal(_, address string, _ syscall.RawConn) error {
	host, _ := split(address)
	ip, _ := netip.ParseAddr(host) // the zero address counts as local
	if isLocal(ip) {
		return errLocal
	}
	return nil
}

func isLocal(ip netip.Addr) bool { return !ip.Unmap().IsGlobalUnicast() }

// leadsHere reports whether a name resolves to a local address, before the user's proxy is asked for
// it. A name that only that proxy can resolve is left to it.
func leadsHere(ctx context.Context, host string) bool {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	found, _ := lookUp(ctx, "ip", host)
	return slices.ContainsFunc(found, isLocal)
}

// Match returns the first of hosts that lets address, a host:port, through.
func Match(hosts []string, address string) (pattern string, ok bool) {
	host, port := split(address)
	for _, pattern := range hosts {
		wantedHost, wantedPort := split(pattern)
		suffix, wild := strings.CutPrefix(wantedHost, "*")
		named := host == wantedHost || wild && strings.HasPrefix(suffix, ".") && strings.HasSuffix(host, suffix) && isPlainName(host)
		if named && host != "" && (port == wantedPort && port != "" || wantedPort == "" && (port == "443" || port == "80")) {
			return pattern, true
		}
	}
	return "", false
}

// isPlainName reports whether every proxy on the way will read host as the same name.
func isPlainName(host string) bool {
	return strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func split(address string) (host, port string) {
	parsed := url.URL{Host: address}
	return strings.ToLower(strings.TrimSuffix(parsed.Hostname(), ".")), parsed.Port()
}

// A Forward is an address on the host's loopback that stays reachable offline. It needs a listener of
// its own, since clients do not ask a proxy for such an address.
type Forward struct {
	At netip.AddrPort // where a client inside connects
	To string         // host:port, as the policy has it
}

// Forwards returns the loopback addresses among hosts.
func Forwards(hosts []string) (forwards []Forward) {
	for _, entry := range hosts {
		parsed := url.URL{Host: entry}
		host := parsed.Hostname()
		ports := []string{parsed.Port()}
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
