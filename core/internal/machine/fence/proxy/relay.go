package proxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/config/secret"
)

// Relays stand in for the user's proxies that take a password, so that a fenced process
// has the network and not the password. The zero value is ready, and safe for concurrent use.
type Relays struct {
	mu      sync.Mutex
	running map[string]*relay // by the user's URL
}

// Replace returns env with a relay's URL in the place of each proxy's that has a password.
func (r *Relays) Replace(env []string) ([]string, error) {
	env = slices.Clone(env)
	for i, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.Contains(value, "@") || !secret.NamesProxy(name) || isOwn(value) {
			continue
		}
		address, err := r.addressFor(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		env[i] = name + "=" + address
	}
	return env, nil
}

// WithoutProxies returns env for an offline process, which can reach no proxy but its fence's.
func WithoutProxies(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return secret.NamesProxy(name)
	})
}

// isOwn reports whether value is the URL of one of hmz's own proxies, such as the gateway. Its
// password was made up for the process, and is no secret from it.
func isOwn(value string) bool {
	address, err := url.Parse(value)
	return err == nil && address.User.Username() == ownUser && address.Hostname() == "127.0.0.1"
}

const ownUser = "hmz"

func (r *Relays) addressFor(value string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[value] == nil {
		started, err := startRelay(value)
		if err != nil {
			return "", err
		}
		if r.running == nil {
			r.running = map[string]*relay{}
		}
		r.running[value] = started
	}
	return r.running[value].own.String(), nil
}

// Close ends the relays, with their connections.
func (r *Relays) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, running := range r.running {
		running.stop()
	}
	r.running = nil
}

// A relay is an HTTP proxy on the loopback that passes all it gets to the user's. Its own
// password is made up, and keeps the machine's other users out.
type relay struct {
	own    *url.URL
	onward upstream
	stop   func()
}

func startRelay(value string) (*relay, error) {
	via, err := parseProxy(value)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	always := OwnNetwork().route()
	always.proxyFor = func(*url.URL) (*url.URL, error) { return via, nil }
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{
		own:    &url.URL{Scheme: "http", User: url.UserPassword(ownUser, rand.Text()), Host: listener.Addr().String()},
		onward: newUpstream(ctx, always, relayFailed),
		stop:   cancel,
	}
	go serve(ctx, listener, r)
	return r, nil
}

func relayFailed(w http.ResponseWriter, _ *http.Request, err error) {
	http.Error(w, "hmz cannot get through: "+err.Error(), http.StatusBadGateway)
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	given := request.Header.Get("Proxy-Authorization")
	if subtle.ConstantTimeCompare([]byte(given), []byte(basicAuth(r.own.User))) != 1 {
		w.Header().Set("Proxy-Authenticate", `Basic realm="hmz"`)
		http.Error(w, "use the whole URL that is in the proxy variable", http.StatusProxyAuthRequired)
		return
	}
	r.onward.ServeHTTP(w, request)
}
