package proxy

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	socks "golang.org/x/net/proxy"

	"hmz.local/core/internal/secret"
)

var errNoProxyURL = errors.New("it is not the URL of an http, https or socks5 proxy; write a character such as # in its password as %23")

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

// isOwn reports the URL of one of hmz's own proxies, such as the gateway, whose password is made up for the process.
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
	own, upstream *url.URL
	plain         http.Handler
	stop          func()
}

func startRelay(value string) (*relay, error) {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	upstream, err := url.Parse(value)
	if err != nil || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, upstream.Scheme) {
		// The parser's own error would repeat the password.
		return nil, errNoProxyURL
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	transport := &http.Transport{Proxy: http.ProxyURL(upstream), DisableCompression: true}
	r := &relay{upstream: upstream, own: &url.URL{Scheme: "http", User: url.UserPassword(ownUser, rand.Text()), Host: listener.Addr().String()}}
	r.plain = &httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { relayFailed(w, err) },
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{Handler: r, ReadHeaderTimeout: patience, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return ctx }}
	r.stop = func() {
		cancel()
		server.Close()
		transport.CloseIdleConnections()
	}
	go func() { _ = server.Serve(listener) }() // it ends only by stop
	return r, nil
}

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

func relayFailed(w http.ResponseWriter, err error) {
	http.Error(w, "hmz cannot get through your proxy: "+err.Error(), http.StatusBadGateway)
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	given := request.Header.Get("Proxy-Authorization")
	switch {
	case subtle.ConstantTimeCompare([]byte(given), []byte(basicAuth(r.own.User))) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="hmz"`)
		http.Error(w, "use the whole URL that is in the proxy variable", http.StatusProxyAuthRequired)
	case request.Method == http.MethodConnect:
		far, err := r.dial(request.Context(), addressOf(request.URL))
		if err != nil {
			relayFailed(w, err)
			return
		}
		join(w, request, far)
	case request.Method == http.MethodTrace: // the answer would repeat the request, with the password
		http.Error(w, "TRACE is not passed on", http.StatusMethodNotAllowed)
	default:
		r.plain.ServeHTTP(w, request)
	}
}

// dial returns a connection to address through the user's proxy.
func (r *relay) dial(ctx context.Context, address string) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: patience}
	switch r.upstream.Scheme {
	case "http":
		conn, err = dialer.DialContext(ctx, "tcp", addressOf(r.upstream))
	case "https":
		conn, err = (&tls.Dialer{NetDialer: dialer}).DialContext(ctx, "tcp", addressOf(r.upstream))
	default:
		through, err := socks.FromURL(r.upstream, dialer)
		if err != nil {
			return nil, err
		}
		return through.Dial("tcp", address)
	}
	if err != nil {
		return nil, err
	}
	if err := r.connect(conn, address); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// connect asks the user's proxy for a tunnel.
func (r *relay) connect(conn net.Conn, address string) error {
	_ = conn.SetDeadline(time.Now().Add(patience))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address,
		Header: http.Header{"Proxy-Authorization": {basicAuth(r.upstream.User)}},
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	answer, err := http.ReadResponse(bufio.NewReader(byteAtATime{conn}), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", answer.Status)
	}
	return nil
}

// byteAtATime keeps a buffer from taking the first bytes of a tunnel along with the header before them.
type byteAtATime struct{ io.Reader }

func (r byteAtATime) Read(buffer []byte) (int, error) {
	return r.Reader.Read(buffer[:min(1, len(buffer))])
}
