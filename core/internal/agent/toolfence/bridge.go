package toolfence

import (
	"bytes"
	"context"
	"net/http"

	"github.com/coder/websocket"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
)

// ServeHTTP joins a WebSocket to the CLI's own server of tools, one message to a line.
// That server takes one client, so it and its CLI end with the connection.
func (f *Fence) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := f.running.Swap(nil)
	if p == nil {
		http.Error(w, "no server of tools is waiting", http.StatusConflict)
		return
	}
	defer p.endSoon(r.Context())
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // it has answered
	}
	defer conn.CloseNow() //nolint:errcheck // the client may have closed it
	conn.SetReadLimit(plugin.MaxLine)
	go sendLines(r.Context(), conn, p.tools)
	for {
		_, message, err := conn.Read(r.Context())
		if err != nil {
			return
		}
		if _, err := p.tools.Write(append(bytes.TrimSpace(message), '\n')); err != nil {
			return
		}
	}
}

// sendLines ends with the server's output, or with the connection.
func sendLines(ctx context.Context, conn *websocket.Conn, server machine.Process) {
	defer conn.CloseNow() //nolint:errcheck // the client may have closed it
	for line, err := range plugin.Lines(server) {
		if err != nil || conn.Write(ctx, websocket.MessageText, line) != nil {
			return
		}
	}
}
