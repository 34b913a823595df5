// Package proxy is the one way out of an offline fence: an HTTP proxy that
// passes only the hosts that it was given. It also knows the way through the
// user's own proxy, for that and for all else in hmz that must take it.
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
	// Network must not come from the fenced process's variables. An agent may have chosen those, and its proxy would be an open host.
	Network Network
	// Blocked, unless nil, is told of each host:port that is refused.
	Blocked func(host string)
	// Failed, unless nil, is told why the user's proxy did not lead to an allowed host.
	Failed func(text string)
}

// Serve answers on listener until ctx ends, and then ends every connection.
func (e Exit) Serve(ctx context.Context, listener net.Listener) {
	usual := newPassage(ctx, e.Network.way(), e.unreachable)
	// Anyone may own one of a wildcard's names, and choose where it leads.
	wary := e.Network.way()
	wary.control = refuseLocal
	direct := newPassage(ctx, wary, e.unreachable)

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

// isProxied reports whether a request is for the user's proxy, even one that is misspelt.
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

// leadsHere looks a name up before the user's proxy does. A name that only the proxy knows is left to it.
func leadsHere(ctx context.Context, host string) bool {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	found, _ := lookUp(ctx, "ip", host)
	return slices.ContainsFunc(found, isLocal)
}
