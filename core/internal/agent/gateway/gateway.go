// Package gateway stands between a CLI and its model server. The CLI holds a
// throwaway token; the gateway swaps it for the key, and meters the answers.
// It knows the APIs (dialects), and nothing of any one CLI.
//
// Only the paths that it knows are sent the key. It answers 404 to any other, 401 to an unknown
// token and 426 to a WebSocket. It answers 400, which no CLI retries, to a spent budget, a
// redirect, a request of over 256 MiB, and one with "background": true. It reads gzip and deflate,
// and masks a key that the server repeats.
package gateway

import (
	"context"
	"crypto/rand"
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

	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const headerTimeout = 30 * time.Second

// A Route is where one session's requests go. Its functions may be nil, and
// their calls may overlap. Each is called before the CLI sees what caused it.
type Route struct {
	Dialect plugin.Dialect
	Upstream
	// Admit is asked before each request that may cost something. An error refuses the request, with a
	// status that CLIs do not retry.
	Admit func() error
	// Spend is called with each increase in usage as it is seen, even if the stream is cut
	// later. A negative one takes back usage that was reported under another model or tier.
	Spend func(plugin.Usage)
	// Uncounted is called for a complete answer that did not count its tokens.
	Uncounted func(model string)
	// Failed is called when the server refused to answer or could not be reached.
	Failed func(*failure.Error)
}

// A Gateway serves any number of routes on one loopback port.
type Gateway struct {
	addr   string
	server http.Server

	mu         sync.Mutex // guards leases and transports
	transports map[proxy.Network]*http.Transport
	// leases are keyed by the token's digest, so that the time of a lookup reveals nothing about a token.
	leases map[[sha256.Size]byte]*lease
}

// A lease is a route for as long as its token lives.
type lease struct {
	Route
	handler http.Handler // set by [Gateway.Serve]; it answers instead of the route
	relays  bool         // set by [Gateway.Relay] or [Gateway.Intercept]
	// intercepted is the host:port whose connections are decrypted with tls. Only [Gateway.Intercept] sets them.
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
	g := &Gateway{addr: listener.Addr().String(), leases: map[[sha256.Size]byte]*lease{}, transports: map[proxy.Network]*http.Transport{}}
	g.server.Handler = http.HandlerFunc(g.serve)
	g.server.ReadHeaderTimeout = headerTimeout
	g.server.ErrorLog = log.New(io.Discard, "", 0)
	go func() { _ = g.server.Serve(listener) }() // ends with Close
	return g, nil
}

// Addr returns the host:port that the gateway listens on.
func (g *Gateway) Addr() string { return g.addr }

// Open returns an endpoint that leads to route, and a function that revokes the token
// and cuts the requests in flight. That function waits for route's functions to
// return, so none of them may call it.
func (g *Gateway) Open(route Route) (plugin.Endpoint, func()) {
	endpoint, release := g.register(&lease{Route: route.withDefaults()})
	endpoint.Host = route.Host()
	endpoint.APIKey = route.Key != "" && !route.Bearer
	return endpoint, release
}

// Serve is like Open, but for a handler of hmz's own, so that a CLI needs to reach only one port.
func (g *Gateway) Serve(handler http.Handler) (plugin.Endpoint, func()) {
	return g.register(&lease{handler: handler})
}

// register gives a lease its token, and starts to accept that token.
func (g *Gateway) register(l *lease) (plugin.Endpoint, func()) {
	alive, cut := context.WithCancel(context.Background())
	l.token = NewToken()
	l.alive = alive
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

// enter returns the lease whose token the request bears, or nil. The caller must call
// requests.Done on it. path is the request's, less the token that begins a relay's.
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

// transport returns the one transport for a network, so that sessions share connections.
func (g *Gateway) transport(n proxy.Network) *http.Transport {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.transports[n] == nil {
		g.transports[n] = n.Transport()
	}
	return g.transports[n]
}

// NewToken returns a token that nobody can guess.
func NewToken() string { return "hmz-" + rand.Text() }

// Relay is like [Gateway.Open], but for a CLI that keeps the user's own configuration.
// It returns an address to use instead of the route's URL. Requests pass unchanged except
// for the route's Swaps, so a CLI that prefers its own sign-in still sends that.
func (g *Gateway) Relay(route Route) (address string, release func()) {
	endpoint, release := g.register(&lease{Route: route.withDefaults(), relays: true})
	return endpoint.URL + "/" + endpoint.Token, release
}
