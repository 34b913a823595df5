// Package proxy is the one way out of an offline fence: an HTTP proxy that
// passes only the hosts that it was given.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"time"
)

const patience = 30 * time.Second

var errLocal = errors.New("it leads to this machine or its link, and a wildcard does not open those")

type proxy struct {
	hosts   []string
	blocked func(host string)
}

// Serve answers on listener until ctx ends, and then ends every connection.
// blocked, which may be nil, is told of each host:port that it refuses.
func Serve(ctx context.Context, listener net.Listener, hosts []string, blocked func(host string)) {
	p := proxy{hosts, blocked}
	quiet := log.New(io.Discard, "", 0)
	transport := &http.Transport{DialContext: p.dial, DisableCompression: true}
	defer transport.CloseIdleConnections()
	plain := &httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { unreachable(w, err) },
	}
	server := &http.Server{
		ReadHeaderTimeout: patience, ErrorLog: quiet,
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch address := addressOf(r.URL); {
			case r.URL.Host == "":
				http.Error(w, "this is the proxy of hmz's fence, not a server", http.StatusBadRequest)
			case !p.admits(address):
				http.Error(w, "hmz's fence does not let this role reach "+address, http.StatusForbidden)
			case r.Method == http.MethodConnect:
				p.tunnel(w, r, address)
			default:
				plain.ServeHTTP(w, r)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	_ = server.Serve(listener) // it ends only when the listener is closed
}

func addressOf(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

func (p proxy) admits(address string) bool {
	_, ok := Match(p.hosts, address)
	if !ok && p.blocked != nil {
		p.blocked(address)
	}
	return ok
}

// dial distrusts where a wildcard's names lead, since anyone may own one of them.
func (p proxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: patience}
	if pattern, _ := Match(p.hosts, address); strings.HasPrefix(pattern, "*") {
		dialer.Control = refuseLocal
	}
	return dialer.DialContext(ctx, network, address)
}

func refuseLocal(_, address string, _ syscall.RawConn) error {
	host, _ := split(address)
	if ip := net.ParseIP(host); ip == nil || !ip.IsGlobalUnicast() {
		return errLocal
	}
	return nil
}

func unreachable(w http.ResponseWriter, err error) {
	http.Error(w, "hmz's fence allows this host, but cannot reach it: "+err.Error(), http.StatusBadGateway)
}

func (p proxy) tunnel(w http.ResponseWriter, r *http.Request, address string) {
	far, err := p.dial(r.Context(), "tcp", address)
	if err != nil {
		unreachable(w, err)
		return
	}
	join(w, r, far)
}

// join answers a CONNECT, and then copies between its client and far.
func join(w http.ResponseWriter, r *http.Request, far net.Conn) {
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		far.Close()
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	// If either write fails, so will the copying.
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	_, _ = far.Write(early)
	Splice(r.Context(), near, far)
}

// Splice copies both ways until both have ended or ctx has, and closes a and b.
func Splice(ctx context.Context, a, b net.Conn) {
	closeBoth := func() {
		a.Close()
		b.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	var copying sync.WaitGroup
	for _, way := range [][2]net.Conn{{a, b}, {b, a}} {
		copying.Go(func() {
			_, err := io.Copy(way[0], way[1])
			if half, ok := way[0].(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
				closeBoth()
			}
		})
	}
	copying.Wait()
}
