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
	run, err := attachTo(r.Context(), asked.Get("run"))
	if err != nil {
		return err
	}
	defer run.Close()
	w.Header().Set("Content-Type", "text/event-stream")
	out := &eventStream{w: w}
	defer out.keepAlive(r.Context())()
	_ = out.send([]byte("retry: 1000\n")) // if this fails, so will the next send
	err = s.follow(r.Context(), run, int64(offset), out.sendMessages)
	if r.Context().Err() == nil {
		_ = out.sendMessages(farewell(err)) // nobody is left to tell
	}
	return nil
}

func attachTo(ctx context.Context, name string) (live.Run, error) {
	head, err := findHead(name)
	if err != nil {
		return nil, err
	}
	return live.Attach(ctx, head, "web")
}

// A streamMessage is one event of a stream.
type streamMessage struct {
	kind string
	id   int64 // 0 for none
	data any
}

// follow sends a greeting, and then a run's events from an offset on and its status, until the run or ctx ends.
func (s *Server) follow(ctx context.Context, run live.Run, offset int64, send func([]streamMessage) error) error {
	client := rand.Text()
	s.streams.Store(client, run)
	defer s.streams.Delete(client)
	if err := send([]streamMessage{{kind: "hello", data: map[string]string{"client": client}}}); err != nil {
		return err
	}
	return run.Follow(ctx, offset, func(u live.Update) error {
		messages := convert(u.Records, func(next live.Record) streamMessage {
			return streamMessage{"record", next.Next, newRecord(run.Summary().Name, next, textLimit)}
		})
		if u.Status != nil {
			messages = append(messages, streamMessage{kind: "standing", data: statusForPage(*u.Status)})
		}
		return send(messages)
	})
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

func (s *eventStream) sendMessages(messages []streamMessage) error {
	var text []byte
	for _, m := range messages {
		data, err := json.Marshal(m.data) // which has no line break
		if err != nil {
			return err
		}
		if m.id != 0 {
			text = fmt.Appendf(text, "id: %d\n", m.id)
		}
		text = fmt.Appendf(text, "event: %s\ndata: %s\n\n", m.kind, data)
	}
	return s.send(text)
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
