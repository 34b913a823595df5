package proxy

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// An upstream sends the requests that one of hmz's proxies has admitted on to their servers.
type upstream struct {
	route     route
	transport func() *http.Transport // made at the first plain request, which most processes never send
	fail      func(http.ResponseWriter, *http.Request, error)
}

// newUpstream returns an upstream whose idle connections close when ctx ends. fail answers a request
// that did not get through.
func newUpstream(ctx context.Context, rt route, fail func(http.ResponseWriter, *http.Request, error)) upstream {
	transport := sync.OnceValue(func() *http.Transport {
		made := rt.transport()
		context.AfterFunc(ctx, made.CloseIdleConnections)
		return made
	})
	return upstream{route: rt, transport: transport, fail: fail}
}

func (u upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method {
	case http.MethodConnect:
		far, err := u.route.dial(r.Context(), AddressOf(r.URL))
		if err != nil {
			u.fail(w, r, err)
			return
		}
		join(w, r, far)
	case http.MethodTrace: // the answer would repeat the request, with the password of the user's proxy
		http.Error(w, "TRACE is not passed on", http.StatusMethodNotAllowed)
	default:
		plain := httputil.ReverseProxy{
			Rewrite: func(*httputil.ProxyRequest) {}, Transport: u.transport(), FlushInterval: -1,
			ModifyResponse: u.screen, ErrorHandler: u.fail, ErrorLog: quiet,
		}
		plain.ServeHTTP(w, r)
	}
}

// screen withholds the error pages that come through a proxy with a password, since some proxies quote the request's headers there.
func (u upstream) screen(answer *http.Response) error {
	via, err := u.route.proxyFor(answer.Request.URL)
	if via == nil {
		return err
	}
	if answer.StatusCode == http.StatusProxyAuthRequired {
		return refusal(via, answer)
	}
	isPage := strings.Contains(answer.Header.Get("Content-Type"), "html")
	if via.User == nil || answer.StatusCode < http.StatusBadRequest || !isPage {
		return nil
	}
	answer.Body.Close()
	answer.Body = io.NopCloser(strings.NewReader(http.StatusText(answer.StatusCode) + "\n"))
	answer.ContentLength = -1
	answer.Header = http.Header{"Content-Type": {"text/plain"}}
	return nil
}

var quiet = log.New(io.Discard, "", 0)

// serve answers on listener until ctx ends, and then ends every connection.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: patience, ErrorLog: quiet,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	_ = server.Serve(listener) // it ends only when the listener is closed
}

// AddressOf returns the host:port of a URL, or of the target of a CONNECT.
func AddressOf(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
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
	for _, ends := range [][2]net.Conn{{a, b}, {b, a}} {
		copying.Go(func() {
			_, err := io.Copy(ends[0], ends[1])
			if half, ok := ends[0].(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
				closeBoth()
			}
		})
	}
	copying.Wait()
}
