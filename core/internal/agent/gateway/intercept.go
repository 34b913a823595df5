package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"hmz.local/core/internal/machine/fence/proxy"
)

// An Interception is a relay that a CLI reaches as its HTTPS proxy. The CLI
// keeps the server's own address, and so behaves just as it would without hmz.
type Interception struct {
	Proxy       string // a URL, with the password in it
	Certificate []byte // what the CLI must trust, as PEM. It is good for the route's host alone
}

// Intercept is [Gateway.Relay] by way of a proxy. Every other host is reached through it
// unread, so it is only for a CLI that may use this machine's whole network.
func (g *Gateway) Intercept(route Route) (Interception, func(), error) {
	server, err := url.Parse(route.URL)
	if err != nil {
		return Interception{}, nil, err
	}
	certificate, authority, err := newCertificate(server.Hostname())
	if err != nil {
		return Interception{}, nil, fmt.Errorf("cannot make the gateway's certificate: %w", err)
	}
	endpoint, release := g.lend(&lease{
		Route: route.withDefaults(), relays: true,
		intercepted: proxy.AddressOf(server), tls: &tls.Config{Certificates: []tls.Certificate{certificate}},
	})
	address := url.URL{Scheme: "http", User: url.UserPassword("hmz", endpoint.Token), Host: g.addr}
	return Interception{Proxy: address.String(), Certificate: authority}, release, nil
}

// proxyPassword returns the one that a request for a proxy bears, or "".
func proxyPassword(r *http.Request) string {
	_, encoded, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // a bad one is no token
	_, password, _ := strings.Cut(string(decoded), ":")
	return password
}

// serveProxy answers a request that names a host of its own.
func (g *Gateway) serveProxy(l *lease, w http.ResponseWriter, r *http.Request) {
	if l.tls == nil {
		refuse(w, http.StatusForbidden, "hmz's gateway is no proxy for this session")
		return
	}
	if r.Method != http.MethodConnect {
		defer l.cutOnClose(w)()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(l.alive, cancel)()
		plain := httputil.ReverseProxy{
			Rewrite: func(*httputil.ProxyRequest) {}, Transport: g.transport(l.Network), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		}
		plain.ServeHTTP(w, r.WithContext(ctx))
		return
	}
	address := proxy.AddressOf(r.URL)
	var far net.Conn
	if address != l.intercepted {
		var err error
		if far, err = l.Network.Dial(l.alive, address); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer far.Close()
	}
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n") // if it fails, so will the next read
	near = readAhead(near, buffered.Reader)
	if far != nil {
		proxy.Splice(l.alive, near, far)
		return
	}
	g.serveInside(l, tls.Server(near, l.tls))
}

// serveInside answers the requests of one intercepted connection, until it or the lease ends.
func (g *Gateway) serveInside(l *lease, connection net.Conn) {
	one := &oneConnection{next: make(chan net.Conn, 1), addr: connection.LocalAddr()}
	one.next <- connection
	server := http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.pass(l, w, r, r.URL.EscapedPath()) }),
		ReadHeaderTimeout: patience, ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed { // which follows its last handler
				close(one.next)
			}
		},
	}
	defer context.AfterFunc(l.alive, func() { connection.Close() })()
	_ = server.Serve(one) // it ends with the connection
}

// oneConnection is a listener that accepts what next gives it.
type oneConnection struct {
	next chan net.Conn
	addr net.Addr
}

func (o *oneConnection) Accept() (net.Conn, error) {
	if connection, open := <-o.next; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func (o *oneConnection) Close() error   { return nil }
func (o *oneConnection) Addr() net.Addr { return o.addr }

// readAhead gives a connection back what a reader of HTTP has taken beyond its end.
func readAhead(connection net.Conn, reader *bufio.Reader) net.Conn {
	if reader.Buffered() == 0 {
		return connection
	}
	return bufferedConnection{connection, reader}
}

type bufferedConnection struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConnection) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }
