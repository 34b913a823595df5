package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/advice"
)

// The socket's limits.
const (
	mostWatched  = 256
	longestWish  = 1 << 10
	sendPatience = time.Minute
)

// A socketWish is a message from a page: to follow a run from an offset, or to stop following one.
type socketWish struct {
	Watch   string `json:"watch"`
	After   int64  `json:"after"`
	Unwatch string `json:"unwatch"`
}

// A runSocket carries the streams of any number of runs to one page. A browser opens at most
// six plain connections to a server for all its tabs, and does not count WebSockets among them.
type runSocket struct {
	server  *Server
	conn    *websocket.Conn
	watched map[string]func() // each stops a stream and waits for its end, by the name that the page gave
}

func (s *Server) socket(w http.ResponseWriter, r *http.Request) error {
	if !isUpgrade(r) {
		return fail(http.StatusBadRequest, "this route is a WebSocket; for plain HTTP use /api/held/stream")
	}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"hmz"}})
	if err != nil {
		return nil //nolint:nilerr // Accept has answered
	}
	conn.SetReadLimit(longestWish)
	socket := &runSocket{server: s, conn: conn, watched: map[string]func(){}}
	status, reason := socket.serve(r.Context())
	_ = conn.Close(status, reason) // the page may have gone
	for name := range socket.watched {
		socket.unwatch(name)
	}
	return nil
}

// serve takes the page's wishes, and returns why the socket is to close.
func (s *runSocket) serve(ctx context.Context) (websocket.StatusCode, string) {
	for {
		_, text, err := s.conn.Read(ctx)
		if err != nil {
			return websocket.StatusGoingAway, ""
		}
		var wish socketWish
		switch err := json.Unmarshal(text, &wish); {
		case err != nil, (wish.Watch == "") == (wish.Unwatch == ""):
			return websocket.StatusPolicyViolation, `send {"watch": RUN, "after": OFFSET} or {"unwatch": RUN}`
		case wish.Watch != "":
			s.watch(ctx, wish.Watch, wish.After)
		default:
			s.unwatch(wish.Unwatch)
		}
	}
}

// watch begins a run's stream, in the place of any earlier one. Whatever goes wrong ends only that stream.
func (s *runSocket) watch(ctx context.Context, name string, after int64) {
	s.unwatch(name)
	send := func(messages []streamMessage) error { return s.send(ctx, name, messages) }
	if len(s.watched) == mostWatched {
		_ = send(farewell(fmt.Errorf("a socket follows at most %d runs; unwatch one", mostWatched))) // the next read meets the same fault
		return
	}
	following, stop := context.WithCancel(ctx)
	var stream sync.WaitGroup
	stream.Go(func() {
		run, err := attachTo(following, name)
		if err == nil {
			defer run.Close()
			err = s.server.follow(following, run, after, send)
		}
		if following.Err() == nil {
			_ = send(farewell(err)) // nobody is left to tell
		}
	})
	s.watched[name] = func() {
		stop()
		stream.Wait()
	}
}

func (s *runSocket) unwatch(name string) {
	if stop := s.watched[name]; stop != nil {
		stop()
		delete(s.watched, name)
	}
}

// send takes the context of the whole socket, because a write that is cut off closes that.
func (s *runSocket) send(ctx context.Context, run string, messages []streamMessage) error {
	ctx, cancel := context.WithTimeout(ctx, sendPatience)
	defer cancel()
	for _, m := range messages {
		text, err := json.Marshal(map[string]any{"run": run, "event": m.kind, "data": m.data})
		if err == nil {
			err = s.conn.Write(ctx, websocket.MessageText, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// farewell is the last message of a stream.
func farewell(err error) []streamMessage {
	data := map[string]string{}
	if err != nil {
		data["error"] = secret.HideKeys(advice.ForPage(err.Error()))
	}
	return []streamMessage{{kind: "gone", data: data}}
}
