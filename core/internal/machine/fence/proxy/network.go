package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// A Network is the user's way to servers: their proxies, and the authorities that they trust.
type Network struct {
	HTTPSProxy, HTTPProxy, NoProxy string
	// Authorities are files of certificates to trust beside the machine's.
	Authorities [3]string
	// Unchecked says that the user has turned the check of certificates off.
	Unchecked bool
}

// NetworkOf reads the usual variables, and a CLI's own for an authority, unless that is "".
// As in curl and Node, a name in lower case wins.
func NetworkOf(getenv func(string) string, authority string) Network {
	either := func(name string) string { return cmp.Or(getenv(strings.ToLower(name)), getenv(name)) }
	return Network{
		HTTPSProxy:  cmp.Or(either("HTTPS_PROXY"), either("ALL_PROXY")),
		HTTPProxy:   cmp.Or(either("HTTP_PROXY"), either("ALL_PROXY")),
		NoProxy:     either("NO_PROXY"),
		Authorities: [3]string{getenv("NODE_EXTRA_CA_CERTS"), getenv("SSL_CERT_FILE"), getenv(authority)},
	}
}

// OwnNetwork returns the one that hmz itself was started with.
func OwnNetwork() Network { return NetworkOf(os.Getenv, "") }

// Transport returns a new one. It follows no redirect, and leaves answers as they come.
func (n Network) Transport() *http.Transport { return n.way().transport() }

// Dial connects to a host:port, through the user's proxy if that host has one.
func (n Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	return n.way().dial(ctx, address)
}

func (n Network) way() way { return way{proxyFor: n.proxyFor, tlsConfig: n.tlsConfig} }

// proxyFor returns nil for a server that is reached without a proxy.
func (n Network) proxyFor(server *url.URL) (*url.URL, error) {
	name, value := "HTTPS_PROXY", n.HTTPSProxy
	if server.Scheme == "http" {
		name, value = "HTTP_PROXY", n.HTTPProxy
	}
	if value == "" || n.exempts(server) {
		return nil, nil //nolint:nilnil // as http.Transport wants it
	}
	via, err := parseProxy(value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return via, nil
}

// exempts reports whether a server is on the loopback or in NO_PROXY. The library is not
// given the user's proxy, since it goes direct when it cannot parse one.
func (n Network) exempts(server *url.URL) bool {
	const some = "proxy.invalid"
	noProxy := strings.Join(strings.Fields(n.NoProxy), ",") // some CLIs take spaces too
	config := httpproxy.Config{HTTPSProxy: some, HTTPProxy: some, NoProxy: noProxy}
	via, _ := config.ProxyFunc()(server) // it fails only under CGI
	return via == nil
}

var errNoProxyURL = errors.New("it is not the URL of an http, https or socks5 proxy; write a character such as # in its password as %23")

// parseProxy never repeats value, which may hold a password.
func parseProxy(value string) (*url.URL, error) {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	via, err := url.Parse(value)
	if err != nil || via.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, via.Scheme) {
		return nil, errNoProxyURL
	}
	// In me:12/34@host, the start of the password would pass for a port.
	if strings.Contains(via.EscapedPath()+via.RawQuery+via.EscapedFragment(), "@") {
		return nil, errNoProxyURL
	}
	return via, nil
}

func (n Network) tlsConfig() *tls.Config {
	config := &tls.Config{InsecureSkipVerify: n.Unchecked} //nolint:gosec // only where the CLI would not check either
	for _, file := range n.Authorities {
		certificates, err := os.ReadFile(file)
		if err != nil {
			continue // as the CLIs do
		}
		if config.RootCAs == nil {
			config.RootCAs, err = x509.SystemCertPool()
		}
		if err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs.AppendCertsFromPEM(certificates)
	}
	return config
}
