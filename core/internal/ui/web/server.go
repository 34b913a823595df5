// Package web serves hmz's web interface on the loopback: embedded pages, and
// the API that they call. docs/reference/web.md has the guards and docs/reference/web-api.md the routes.
package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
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
	adding    sync.Map // the accountName of each account that is being added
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

//go:embed static
var static embed.FS

func serveStatic(w http.ResponseWriter, r *http.Request) error {
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	text, err := static.ReadFile("static/" + name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return fail(http.StatusNotFound, "there is no page %.100s", r.URL.Path)
	}
	// Not package mime, whose answers vary with the system's own tables.
	kind := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}[path.Ext(name)]
	w.Header().Set("Content-Type", cmp.Or(kind, "text/plain")+"; charset=utf-8")
	_, _ = w.Write(text) // this fails only if the client has gone
	return nil
}

// Open shows the interface in the user's browser. Anyone can read a process's
// arguments, so the browser is given a private file that leads to the address.
// remove deletes that file.
func (s *Server) Open() (remove func(), err error) {
	dir, err := os.MkdirTemp("", "hmz-web-")
	if err != nil {
		return func() {}, err
	}
	remove = func() { _ = os.RemoveAll(dir) } // if this fails, the key in it is useless once the server ends
	file := filepath.Join(dir, "open.html")
	page := fmt.Appendf(nil, `<!doctype html><title>hmz</title><meta http-equiv="refresh" content="0;url=%[1]s"><a href="%[1]s">Open hmz</a>`, s.URL())
	if err := os.WriteFile(file, page, 0o600); err != nil {
		return remove, err
	}
	opener := exec.Command(browser(), file)                 //nolint:noctx // the browser must outlive the server
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it must also survive Ctrl-C at this terminal
	if err := opener.Start(); err != nil {
		return remove, err
	}
	go opener.Wait() //nolint:errcheck // only so that it leaves no zombie
	return remove, nil
}

func browser() string {
	if chosen := os.Getenv("BROWSER"); chosen != "" {
		return chosen
	} else if runtime.GOOS == "darwin" {
		return "open"
	}
	return "xdg-open"
}
