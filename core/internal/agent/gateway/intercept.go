package gateway

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"hmz.local/core/internal/machine/fence/proxy"
)

// An Interception is a relay that a CLI reaches as its HTTPS proxy. The CLI
// keeps the server's own address, and so behaves just as it would without hmz.
type Interception struct {
	Proxy       string // a URL, with the password in it
	Certificate []byte // what the CLI must trust, as PEM. It is good for the route's host alone
}

// Intercept is like [Gateway.Relay], but serves as a proxy. It tunnels to every other host
// unread, so use it only for a CLI that may reach this machine's whole network.
func (g *Gateway) Intercept(route Route) (Interception, func(), error) {
	server, err := url.Parse(route.URL)
	if err != nil {
		return Interception{}, nil, err
	}
	certificate, authority, err := newCertificate(server.Hostname())
	if err != nil {
		return Interception{}, nil, fmt.Errorf("cannot make the gateway's certificate: %w", err)
	}
	endpoint, release := g.register(&lease{
		Route: route.withDefaults(), relays: true,
		intercepted: proxy.AddressOf(server), tls: &tls.Config{Certificates: []tls.Certificate{certificate}},
	})
	address := url.URL{Scheme: "http", User: url.UserPassword("hmz", endpoint.Token), Host: g.addr}
	return Interception{Proxy: address.String(), Certificate: authority}, release, nil
}

// proxyPassword returns the password in a request's Proxy-Authorization, or "".
func proxyPassword(r *http.Request) string {
	_, encoded, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // what cannot be decoded matches no token
	_, password, _ := strings.Cut(string(decoded), ":")
	return password
}

// serveProxy answers a proxy request: a CONNECT, or one with an absolute URL.
func (g *Gateway) serveProxy(l *lease, w http.ResponseWriter, r *http.Request) {
	if l.tls == nil {
		refuse(w, http.StatusForbidden, "hmz's gateway is no proxy for this session")
		return
	}
	if r.Method != http.MethodConnect {
		plain := &httputil.ReverseProxy{
			Rewrite: func(*httputil.ProxyRequest) {}, Transport: g.transport(l.Network), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		}
		l.serveWith(plain, w, r)
		return
	}
	address := proxy.AddressOf(r.URL)
	var server net.Conn
	if address != l.intercepted {
		var err error
		if server, err = l.Network.Dial(l.alive, address); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // if it fails, so will the next read
	client = readAhead(client, buffered.Reader)
	if server != nil {
		proxy.Splice(l.alive, client, server)
		return
	}
	g.serveInside(l, tls.Server(client, l.tls))
}

// serveInside answers the requests of one intercepted connection, until it or the lease ends.
func (g *Gateway) serveInside(l *lease, connection net.Conn) {
	one := &oneConnection{next: make(chan net.Conn, 1), addr: connection.LocalAddr()}
	one.next <- connection
	server := http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.pass(l, w, r, r.URL.EscapedPath()) }),
		ReadHeaderTimeout: headerTimeout, ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed { // its last handler has returned by now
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

// readAhead returns a connection that first yields the bytes which reader has buffered from it.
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

// newCertificate returns a certificate for host, and as PEM the new authority that
// signed it. The authority's key is discarded, so it can never sign anything else.
func newCertificate(host string) (certificate tls.Certificate, authorityPEM []byte, err error) {
	authorityKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate, nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate, nil, err
	}
	from, until := time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "hmz's gateway " + rand.Text()}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	if err != nil {
		return certificate, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	leaf, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), authorityKey)
	certificate = tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}
	return certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root}), err
}
