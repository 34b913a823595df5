package gateway

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// A Network is the way to a server that the CLI itself would take.
type Network struct {
	HTTPSProxy, HTTPProxy, NoProxy string
	// Authorities are files of certificates to trust beside the machine's.
	Authorities [3]string
	// Unchecked says that the user has turned the check of certificates off.
	Unchecked bool
}

// NetworkOf reads the usual variables, and the CLI's own for an authority, unless that is "".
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

// Transport returns a new one. It follows no redirect, and leaves answers as they come.
func (n Network) Transport() *http.Transport {
	return &http.Transport{
		Proxy:       func(r *http.Request) (*url.URL, error) { return n.proxyFor(r.URL) },
		DialContext: (&net.Dialer{Timeout: patience}).DialContext, TLSHandshakeTimeout: patience, TLSClientConfig: n.tlsConfig(),
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 3 * patience,
	}
}

// proxyFor returns nil for a server that is reached without a proxy.
func (n Network) proxyFor(server *url.URL) (*url.URL, error) {
	noProxy := strings.Join(strings.Fields(n.NoProxy), ",") // some CLIs take spaces too
	config := httpproxy.Config{HTTPSProxy: n.HTTPSProxy, HTTPProxy: n.HTTPProxy, NoProxy: noProxy}
	return config.ProxyFunc()(server)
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

// transport returns the gateway's one for a network, so that its sessions share connections.
func (g *Gateway) transport(n Network) *http.Transport {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.transports[n] == nil {
		g.transports[n] = n.Transport()
	}
	return g.transports[n]
}
