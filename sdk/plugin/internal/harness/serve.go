package harness

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"time"

	"hmz.local/sdk/plugin"
)

// ServeMCP puts handler on the loopback, behind a token, as hmz's gateway would.
func ServeMCP(ctx context.Context, name string, handler http.Handler) (_ plugin.MCPServer, stop func(), _ error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return plugin.MCPServer{}, nil, err
	}
	token := "mcp-" + rand.Text()
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }() // ends with stop
	return plugin.MCPServer{Name: name, URL: "http://" + listener.Addr().String() + "/mcp", Token: token}, func() { _ = server.Close() }, nil
}
