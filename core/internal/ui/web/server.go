// Package web serves hmz's web interface on the loopback: embedded pages, and
// the API that they call. docs/web.md has the guards and docs/web-api.md the routes.
package web

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"hmz.local/core/internal/record/usage"
	"hmz.local/core/internal/self/update"
)

// A Server is one start of the interface, with a key of its own.
type Server struct {
	ctx       context.Context // ends when the server does
	workspace string          // where it was started
	key       string
	port      string
	listener  net.Listener
	api       *http.ServeMux
	notice    func() string
	ledger    usage.Ledger
	streams   sync.Map // the [live.Run] of each open stream, by its client id
}

// Listen takes a port of the loopback, or for 0 any free one. The server ends with ctx.
func Listen(ctx context.Context, workspace string, port int) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port, or leave it out for any free one", err)
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	s := &Server{ctx: ctx, workspace: workspace, key: base64.RawURLEncoding.EncodeToString(key), listener: listener, api: http.NewServeMux()}
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	s.notice = sync.OnceValue(func() string { return update.Notice(ctx) })
	s.addRoutes()
	return s, nil
}

// URL returns the address that signs a browser in. It holds the key.
func (s *Server) URL() string { return "http://127.0.0.1:" + s.port + "/?key=" + s.key }

// Notice returns a line about a newer release, or "". Its first call may wait for the feed.
func (s *Server) Notice() string { return s.notice() }

// Serve answers until the server's context ends, which ends every request's too.
func (s *Server) Serve() error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return s.ctx }}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-s.ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
