package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"

	"hmz.local/core/internal/run/live"
)

const keepAlive = 15 * time.Second

// stream sends a run's events and its status as server-sent events. An id is an
// offset in events.jsonl, so a reader can resume anywhere, even from another server.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) error {
	asked := r.URL.Query()
	offset, err := wholeNumber("Last-Event-ID or after", cmp.Or(r.Header.Get("Last-Event-ID"), asked.Get("after")), 0, 0, math.MaxInt)
	if err != nil {
		return err
	}
	summary, err := findRun(asked.Get("run"))
	if err != nil {
		return err
	}
	run, err := live.Attach(r.Context(), summary, "web")
	if err != nil {
		return err
	}
	defer run.Close()
	client := rand.Text()
	s.streams.Store(client, run)
	defer s.streams.Delete(client)

	w.Header().Set("Content-Type", "text/event-stream")
	out := &eventStream{w: w}
	defer out.keepAlive(r.Context())()
	_ = out.send(message([]byte("retry: 1000\n"), "hello", map[string]string{"client": client})) // if this fails, so will the next send
	err = run.Follow(r.Context(), int64(offset), func(u live.Update) error {
		var text []byte
		for _, next := range u.Records {
			text = message(fmt.Appendf(text, "id: %d\n", next.Next), "record", newRecord(summary.Name, next, textLimit))
		}
		if u.Status != nil {
			text = message(text, "standing", u.Status)
		}
		return out.send(text)
	})
	if r.Context().Err() == nil {
		last := map[string]string{}
		if err != nil {
			last["error"] = err.Error()
		}
		_ = out.send(message(nil, "gone", last)) // nobody is left to tell
	}
	return nil
}

// message appends one event. Its JSON has no line break.
func message(text []byte, kind string, value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		return append(text, '\n')
	}
	return fmt.Appendf(text, "event: %s\ndata: %s\n\n", kind, data)
}

type eventStream struct {
	mu sync.Mutex // guards w
	w  http.ResponseWriter
}

func (s *eventStream) send(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

func (s *eventStream) keepAlive(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for {
			select {
			case <-time.After(keepAlive):
				_ = s.send([]byte(":\n\n")) // if the client has gone, ctx ends
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		ticking.Wait()
	}
}
