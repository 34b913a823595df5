package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"

	socks "golang.org/x/net/proxy"
)

// A way leads to servers, directly or through a proxy of the user's.
type way struct {
	proxyFor  func(server *url.URL) (*url.URL, error) // nil is direct
	tlsConfig func() *tls.Config
	control   func(network, address string, _ syscall.RawConn) error // as in net.Dialer
}

func (w way) dialer() *net.Dialer { return &net.Dialer{Timeout: patience, Control: w.control} }

func (w way) transport() *http.Transport {
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return w.proxyFor(r.URL) },
		OnProxyConnectResponse: func(_ context.Context, via *url.URL, _ *http.Request, answer *http.Response) error {
			return refusal(via, answer)
		},
		DialContext: w.dialer().DialContext, TLSHandshakeTimeout: patience, TLSClientConfig: w.tlsConfig(),
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 3 * patience,
	}
}

// refusal returns nil if a proxy has agreed. It quotes none of the proxy's words, which may repeat the password.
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

func (w way) dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	via, err := w.proxyFor(&url.URL{Scheme: "https", Host: address})
	if err != nil {
		return nil, err
	}
	if via == nil {
		return w.dialer().DialContext(ctx, "tcp", address)
	}
	dial := w.dialer().DialContext
	switch via.Scheme {
	case "socks5", "socks5h":
		through, err := socks.FromURL(via, w.dialer())
		if err != nil {
			return nil, err
		}
		return through.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	case "https":
		dial = (&tls.Dialer{Config: w.tlsConfig()}).DialContext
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

// byteAtATime keeps a buffer from taking the first bytes of a tunnel along with the header before them.
type byteAtATime struct{ io.Reader }

func (r byteAtATime) Read(buffer []byte) (int, error) {
	return r.Reader.Read(buffer[:min(1, len(buffer))])
}
