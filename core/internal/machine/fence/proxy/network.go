package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"
)

// A Network says how the user reaches servers: through which proxies, and trusting which certificate authorities.
type Network struct {
	HTTPSProxy, HTTPProxy, NoProxy string
	// Authorities are files of certificates to trust beside the machine's.
	Authorities [3]string
	// Unchecked says that the user has turned the check of certificates off.
	Unchecked bool
}

// NetworkOf reads the usual variables. authority, unless "", is a CLI's own variable for a file of
// certificates. As in curl and Node, a name in lower case wins.
func NetworkOf(getenv func(string) string, authority string) Network {
	either := func(name string) string { return cmp.Or(getenv(strings.ToLower(name)), getenv(name)) }
	return Network{
		HTTPSProxy:  cmp.Or(either("HTTPS_PROXY"), either("ALL_PROXY")),
		HTTPProxy:   cmp.Or(either("HTTP_PROXY"), either("ALL_PROXY")),
		NoProxy:     either("NO_PROXY"),
		Authorities: [3]string{getenv("NODE_EXTRA_CA_CERTS"), getenv("SSL_CERT_FILE"), getenv(authority)},
	}
}

// OwnNetwork returns the network of hmz's own variables.
func OwnNetwork() Network { return NetworkOf(os.Getenv, "") }

// Transport returns a new HTTP transport that uses the network. It follows no redirect, and does not
// decompress answers.
func (n Network) Transport() *http.Transport { return n.route().transport() }

// Dial connects to a host:port, through the user's proxy if that host has one.
func (n Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	return n.route().dial(ctx, address)
}

func (n Network) route() route { return route{proxyFor: n.proxyFor, tlsConfig: n.tlsConfig} }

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

// exempts reports whether a server is on the loopback or in NO_PROXY. It gives the library a dummy
// proxy, because the library would silently connect directly if it could not parse the user's.
func (n Network) exempts(server *url.URL) bool {
	const some = "proxy.invalid"
	noProxy := strings.Join(strings.Fields(n.NoProxy), ",") // some CLIs take spaces too
	config := httpproxy.Config{HTTPSProxy: some, HTTPProxy: some, NoProxy: noProxy}
	via, _ := config.ProxyFunc()(server) // it fails only under CGI
	return via == nil
}

var errNoProxyURL = errors.New("it is not the URL of an http, https or socks5 proxy; write a character such as # in its password as %23")

// parseProxy reads a proxy's URL. Its error never quotes value, which may hold a password.
func parseProxy(value string) (*url.URL, error) {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	via, err := url.Parse(value)
	if err != nil || via.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, via.Scheme) {
		return nil, errNoProxyURL
	}
	// In a URL such as me:12/34@host, the start of the password would be taken for a port, and shown in errors.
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
			continue // the CLIs also skip a file that they cannot read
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

// A route leads to servers, directly or through a proxy of the user's.
type route struct {
	proxyFor  func(server *url.URL) (*url.URL, error) // returns nil for a direct connection
	tlsConfig func() *tls.Config
	control   func(network, address string, _ syscall.RawConn) error // as in net.Dialer
}

func (rt route) dialer() *net.Dialer { return &net.Dialer{Timeout: patience, Control: rt.control} }

func (rt route) transport() *http.Transport {
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return rt.proxyFor(r.URL) },
		OnProxyConnectResponse: func(_ context.Context, via *url.URL, _ *http.Request, answer *http.Response) error {
			return refusal(via, answer)
		},
		DialContext: rt.dialer().DialContext, TLSHandshakeTimeout: patience, TLSClientConfig: rt.tlsConfig(),
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 3 * patience,
	}
}

// refusal returns the error for a proxy's answer, or nil if it agreed. It quotes none of the proxy's
// words, which may repeat the password.
func refusal(via *url.URL, answer *http.Response) error {
	switch answer.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusProxyAuthRequired:
		return fmt.Errorf("your proxy at %s wants a user and a password that it knows (407); give them as in http://USER:PASSWORD@%[1]s", via.Host)
	}
	return fmt.Errorf("your proxy at %s answered %d %s; have it allow this host, or name the host in NO_PROXY",
		via.Host, answer.StatusCode, http.StatusText(answer.StatusCode))
}

func (rt route) dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	via, err := rt.proxyFor(&url.URL{Scheme: "https", Host: address})
	if err != nil {
		return nil, err
	}
	if via == nil {
		return rt.dialer().DialContext(ctx, "tcp", address)
	}
	dial := rt.dialer().DialContext
	switch via.Scheme {
	case "socks5", "socks5h":
		through, err := socks.FromURL(via, rt.dialer())
		if err != nil {
			return nil, err
		}
		return through.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	case "https":
		dial = (&tls.Dialer{Config: rt.tlsConfig()}).DialContext
	}
	conn, err := dial(ctx, "tcp", AddressOf(via))
	if err != nil {
		return nil, fmt.Errorf("your proxy at %s does not answer: %w; check HTTPS_PROXY", via.Host, err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := connect(conn, via, address); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// connect asks the proxy at the other end of conn for a tunnel.
func connect(conn net.Conn, via *url.URL, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		request.Header.Set("Proxy-Authorization", basicAuth(via.User))
	}
	_ = request.Write(conn) // if it fails, so will the read

	answer, err := http.ReadResponse(bufio.NewReader(byteAtATime{conn}), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return fmt.Errorf("your proxy at %s gave no answer in HTTP; check its scheme and port in HTTPS_PROXY", via.Host)
	}
	return refusal(via, answer)
}

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// byteAtATime makes a buffered reader stop at the end of the proxy's answer, and not take the first
// bytes of the tunnel too.
type byteAtATime struct{ io.Reader }

func (r byteAtATime) Read(buffer []byte) (int, error) {
	return r.Reader.Read(buffer[:min(1, len(buffer))])
}
