package pi

import (
	"bytes"
	"context"
	"maps"
	"strconv"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A session is one process and the conversation that it holds.
type session struct {
	cli     CLI
	life    context.Context
	host    plugin.Host
	process plugin.Process

	gone  chan struct{} // closed once death is set
	death error

	steering sync.Mutex // keeps steers in the order in which they are heard
	pieces   []byte     // of a long record; the reader's alone

	mu     sync.Mutex // guards the rest
	lastID int
	calls  map[string]chan *record
	turn   *turn          // nil between turns
	model  string         // of the last answer
	usage  []plugin.Usage // since the last Turn returned
}

// call sends an order and waits for its response.
func (s *session) call(ctx context.Context, order Order) (data reply, err error) {
	responded := make(chan *record, 1)
	s.mu.Lock()
	s.lastID++
	id := strconv.Itoa(s.lastID)
	s.calls[id] = responded
	s.mu.Unlock()

	order = maps.Clone(order)
	order["id"] = id
	_ = plugin.WriteJSON(s.process, order) // if the CLI has gone, the reader learns why
	select {
	case response := <-responded:
		if !response.Success {
			return data, s.cli.failure(0, response.Error)
		}
		plugin.DecodeJSON(response.Data, &data)
		return data, nil
	case <-s.gone:
		return data, s.death
	case <-ctx.Done():
		return data, ctx.Err()
	}
}

func (s *session) read() {
	defer close(s.gone)
	for line, err := range plugin.Lines(s.process) {
		if err == nil {
			err = s.receive(line)
		}
		if err != nil {
			s.death = err
			s.process.Stop()
			return
		}
	}
	s.death = s.cli.death(s.process.Wait())
}

func (s *session) receive(line []byte) error {
	var r record
	// Most lines are such fragments, and one may repeat its whole message so far.
	if bytes.HasPrefix(line, []byte(`{"type":"message_update"`)) || !plugin.DecodeJSON(line, &r) {
		return nil
	}
	switch r.Type {
	case "rpc_chunk":
		return s.assemble(&r)
	case "rpc_frame_error":
		s.host.Emit(plugin.Event{Kind: plugin.Notice, Text: s.cli.Name + " dropped a record: " + r.Error})
	case "extension_ui_request":
		switch r.Method {
		case "select", "confirm", "input", "editor": // the others want no answer
			// The reply goes from another goroutine, since the CLI may not read until its own output has been read.
			go func() {
				_ = plugin.WriteJSON(s.process, Order{"type": "extension_ui_response", "id": r.ID, "cancelled": true})
			}()
		}
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		if responded, ok := s.calls[r.ID]; ok && r.Type == "response" {
			delete(s.calls, r.ID)
			responded <- &r
		} else {
			s.observe(&r)
		}
	}
	return nil
}

func (s *session) assemble(chunk *record) error {
	if chunk.Index == 0 {
		s.pieces = nil
	}
	var piece []byte
	plugin.DecodeJSON(chunk.Data, &piece)
	s.pieces = append(s.pieces, piece...)
	if len(s.pieces) > plugin.MaxLine {
		return failure.New(failure.Limit, "%s wrote a record of more than %d MiB", s.cli.Name, plugin.MaxLine>>20)
	}
	if chunk.Index < chunk.Count-1 {
		return nil
	}
	whole := s.pieces
	s.pieces = nil
	return s.receive(whole)
}
