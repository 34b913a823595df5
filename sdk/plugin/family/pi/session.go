package pi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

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

// A turn's fields are guarded by its session's mutex.
type turn struct {
	begun, ended context.Context // each is done once the turn has begun, or ended
	begin, end   context.CancelFunc

	prompted bool     // the agent has the prompt, so the user's next words are a steer
	unheard  []string // steers
	idle     bool
	text     string
	err      error
}

// settle ends the turn unless the agent works, or a steer is about to wake it.
func (t *turn) settle() {
	if t.idle && (len(t.unheard) == 0 || t.err != nil) {
		t.end()
	}
}

var errNoTurn = errors.New("no turn is running")

func (s *session) Turn(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	t := &turn{}
	t.ended, t.end = context.WithCancel(s.life)
	t.begun, t.begin = context.WithCancel(t.ended)
	s.mu.Lock()
	s.turn = t
	s.spend()
	s.mu.Unlock()

	err := s.await(ctx, t, request.Prompt)

	s.mu.Lock()
	t.end()
	s.turn, s.usage = nil, nil
	text, outcome, stranded := t.text, t.err, len(t.unheard) > 0
	s.mu.Unlock()
	if stranded { // the words would open a later turn, or one that nobody asked for
		s.process.Stop()
		<-s.gone
	}
	if err == nil {
		err = outcome
	}
	if err != nil {
		return plugin.Answer{}, err
	}
	return plugin.Answer{Text: text}, nil
}

func (s *session) await(ctx context.Context, t *turn, prompt string) error {
	if err := s.say(s.life, prompt, "followUp"); err != nil {
		return err
	}
	// An abort that comes before the run does would not stop it.
	for _, wait := range []context.Context{t.begun, ctx} {
		select {
		case <-wait.Done():
		case <-t.ended.Done():
		case <-s.gone:
			if t.ended.Err() == nil {
				return s.death
			}
		}
	}
	if t.ended.Err() != nil {
		return s.life.Err()
	}
	if _, err := s.call(s.life, Order{"type": "abort"}); err != nil { // answered once the agent is idle
		return err
	}
	return failure.TurnInterrupted(s.cli.Name)
}

// say starts a run, or joins the one that there is in the given manner.
func (s *session) say(ctx context.Context, text, manner string) error {
	if strings.HasPrefix(text, "/") { // or it would be taken for a command
		text = " " + text
	}
	reply, err := s.call(ctx, Order{"type": "prompt", "message": text, "streamingBehavior": manner})
	if reply.Disposition == "handled" {
		return s.cli.swallowed()
	}
	return err
}

func (s *session) Steer(ctx context.Context, text string) error {
	s.steering.Lock()
	defer s.steering.Unlock()
	s.mu.Lock()
	t := s.turn
	s.mu.Unlock()
	if t == nil {
		return errNoTurn
	}
	select {
	case <-t.begun.Done():
	case <-ctx.Done():
		return ctx.Err()
	}

	s.mu.Lock()
	if t.ended.Err() != nil {
		s.mu.Unlock()
		return errNoTurn
	}
	t.unheard = append(t.unheard, text)
	s.mu.Unlock()

	err := s.say(s.life, text, "steer")
	if _, refused := errors.AsType[*failure.Error](err); refused {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.unheard = t.unheard[:max(len(t.unheard)-1, 0)]
		t.settle()
	}
	return err
}

// observe takes an event. The caller holds the mutex.
func (s *session) observe(r *record) {
	switch m := &r.Message; {
	case r.Type == "message_end" && m.Role == "assistant":
		s.model = m.Model
		s.report(m, "")
	case r.Type == "compaction_end":
		s.count(s.model, r.Result.Usage)
	case r.Type == "entry_appended": // such as a request that keeps a cache warm
		s.count(cmp.Or(r.Entry.Model, s.model), r.Entry.Usage)
	case r.Type == "subagent_event":
		if e := r.Payload.Event; e != nil && e.Type == "message_end" && e.Message.Role == "assistant" {
			s.report(&e.Message, r.Payload.ID)
		}
	case r.Type == "subagent_lifecycle":
		kind := plugin.SubagentEnds
		if r.Payload.Status == "started" {
			kind = plugin.Subagent
		}
		s.emit(kind, r.Payload.Agent+" "+r.Payload.ID, r.Payload.ID)
	case r.Type == "auto_retry_start":
		delay := (time.Duration(r.DelayMS) * time.Millisecond).String()
		s.emit(plugin.Notice, fmt.Sprintf("retry %d of %d in %s: %s", r.Attempt, r.MaxAttempts, delay, r.ErrorMessage), "")
	case r.Type == "compaction_start", r.Type == "auto_compaction_start":
		s.emit(plugin.Notice, "compacting the conversation", "")
	}
	if t := s.turn; t != nil && t.ended.Err() == nil {
		s.advance(t, r)
	}
}

// advance updates the turn's state by one event.
func (s *session) advance(t *turn, r *record) {
	switch m := &r.Message; {
	case r.Type == "agent_start":
		t.idle = false
		t.begin()
	case r.Type == "message_end" && m.Role == "user" && m.Attribution != "agent":
		if t.prompted && len(t.unheard) > 0 {
			s.emit(plugin.Took, t.unheard[0], "")
			t.unheard = t.unheard[1:]
		}
		t.prompted = true
		t.begin()
	case r.Type == "message_end" && m.Role == "assistant":
		t.text = cmp.Or(m.Content.text(), t.text)
		t.err = s.cli.outcome(m)
	case r.Type == s.cli.Settled && (r.IsTerminal == nil || *r.IsTerminal) && t.begun.Err() != nil:
		t.idle = true
		t.settle()
	// These two come after the prompt was accepted.
	case r.Type == "response" && r.Command == "prompt" && !r.Success:
		t.err = s.cli.failure(0, r.Error)
		t.end()
	case r.Type == "prompt_result":
		t.err = s.cli.swallowed()
		t.end()
	}
}

func (s *session) report(m *message, whose string) {
	s.count(m.Model, &m.Usage)
	if m.broke() { // what it holds is a fragment, and no tool of it runs
		return
	}
	for _, b := range m.Content {
		if b.Type == "thinking" {
			s.emit(plugin.Reasoning, b.Thinking, whose)
		}
	}
	s.emit(plugin.Text, m.Content.text(), whose)
	for _, b := range m.Content {
		if b.Type == "toolCall" {
			s.emit(plugin.Tool, b.Name+" "+string(b.Arguments), whose)
		}
	}
}

func (s *session) emit(kind plugin.EventKind, text, whose string) {
	if s.turn != nil && strings.TrimSpace(text) != "" {
		s.host.Emit(plugin.Event{Kind: kind, Text: text, Whose: whose})
	}
}

// count adds a request's tokens to the turn. Those used between turns count in the next.
func (s *session) count(model string, used *tokens) {
	if used != nil && *used != (tokens{}) {
		s.usage = plugin.AddUsage(s.usage, used.of(model))
		s.spend()
	}
}

func (s *session) spend() {
	if s.turn != nil && len(s.usage) > 0 {
		s.host.Spend(s.usage...)
	}
}
