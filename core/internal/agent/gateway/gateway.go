// Package gateway stands between a CLI and its model server. The CLI holds a
// throwaway token; the gateway swaps it for the key, and meters the answers.
// It knows dialects, not CLIs.
package gateway

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const patience = 30 * time.Second

// A Route is where one session's requests go. Its functions may be nil, and
// their calls may overlap. Each is called before the CLI sees what caused it.
type Route struct {
	Dialect plugin.Dialect
	Upstream
	// Admit is asked before each request that may cost something. An error refuses the request, with a
	// status that CLIs do not retry.
	Admit func() error
	// Spend gets increments as they are learnt, also of a stream that is cut.
	// One is negative if it takes back a count that was told on other terms.
	Spend func(plugin.Usage)
	// Uncounted is told of a whole answer that had no count of its tokens.
	Uncounted func(model string)
	// Failed is told that the server refused to answer or could not be reached.
	Failed func(*failure.Error)
}

// A Gateway serves any number of routes on one loopback port.
type Gateway struct {
	addr   string
	server http.Server

	mu         sync.Mutex // guards leases and transports
	transports map[Network]*http.Transport
	// leases are keyed by the token's digest, so a lookup's time says nothing of a token.
	leases map[[sha256.Size]byte]*lease
}

// A lease is a route for as long as its token lives.
type lease struct {
	Route
	handler http.Handler // serves in place of the route, unless nil
	relays  bool         // it is of [Gateway.Relay] or [Gateway.Intercept]
	// intercepted is the host:port for which tls answers, if the lease is a proxy.
	intercepted string
	tls         *tls.Config

	token    string
	alive    context.Context
	requests sync.WaitGroup
	close    func()
}

// Start listens on 127.0.0.1 until [Gateway.Close].
func Start() (*Gateway, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot start the gateway: %w", err)
	}
	g := &Gateway{addr: listener.Addr().String(), leases: map[[sha256.Size]byte]*lease{}, transports: map[Network]*http.Transport{}}
	g.server.Handler, g.server.ReadHeaderTimeout = http.HandlerFunc(g.serve), patience
	g.server.ErrorLog = log.New(io.Discard, "", 0)
	go func() { _ = g.server.Serve(listener) }() // ends with Close
	return g, nil
}

// Addr returns the host:port that the gateway listens on.
func (g *Gateway) Addr() string { return g.addr }

// Open returns an endpoint that leads to route. The function that it returns
// kills the token and cuts the requests in flight. After that none of route's
// functions is called, so none of them may call it.
func (g *Gateway) Open(route Route) (plugin.Endpoint, func()) {
	endpoint, release := g.lend(&lease{Route: route.withDefaults()})
	endpoint.Host, endpoint.APIKey = route.Host(), route.Key != "" && !route.Bearer
	return endpoint, release
}

// Serve is Open for a server of hmz's own, so that a CLI needs to reach only one port.
func (g *Gateway) Serve(handler http.Handler) (plugin.Endpoint, func()) {
	return g.lend(&lease{handler: handler})
}

func (g *Gateway) lend(l *lease) (plugin.Endpoint, func()) {
	alive, cut := context.WithCancel(context.Background())
	l.token, l.alive = NewToken(), alive
	digest := sha256.Sum256([]byte(l.token))
	l.close = func() {
		g.mu.Lock()
		delete(g.leases, digest)
		g.mu.Unlock()
		cut()
		l.requests.Wait()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.leases[digest] = l
	return plugin.Endpoint{URL: "http://" + g.addr, Token: l.token}, l.close
}

// Close stops listening and closes every route.
func (g *Gateway) Close() {
	_ = g.server.Close()
	g.mu.Lock()
	leases := g.leases
	g.leases = map[[sha256.Size]byte]*lease{}
	g.mu.Unlock()
	for _, l := range leases {
		l.close()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, transport := range g.transports {
		transport.CloseIdleConnections()
	}
}

func (r Route) withDefaults() Route {
	if r.Admit == nil {
		r.Admit = func() error { return nil }
	}
	if r.Spend == nil {
		r.Spend = func(plugin.Usage) {}
	}
	if r.Uncounted == nil {
		r.Uncounted = func(string) {}
	}
	if r.Failed == nil {
		r.Failed = func(*failure.Error) {}
	}
	return r
}

// enter returns the lease whose token the request bears, and counts the request in.
// A relay's token leads the path, and path is what follows it.
func (g *Gateway) enter(r *http.Request) (_ *lease, path string) {
	path = r.URL.EscapedPath()
	first, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	tokens := []string{first, bearer, r.Header.Get("X-Api-Key")}
	if r.URL.Host != "" {
		tokens = []string{proxyPassword(r)}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, token := range tokens {
		if l := g.leases[sha256.Sum256([]byte(token))]; l != nil {
			l.requests.Add(1)
			if l.relays {
				path = "/" + rest
			}
			return l, path
		}
	}
	return nil, ""
}
