package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
)

// A session is one codex process and the thread that it holds.
type session struct {
	life    context.Context
	host    plugin.Host
	spec    plugin.Spec
	process plugin.Process
	peer    *jsonrpc.Peer
	goals   bool // the thread was opened with codex's goals switched on

	// sending is held from a prompt's or a steer's request to its reply, so that
	// a turn never ends with one in doubt. It is taken before mu.
	sending sync.Mutex

	mu      sync.Mutex // guards the rest, and is never held over a call
	id      string     // the thread's
	saved   bool       // codex has saved the thread, so it can be resumed
	model   string
	tier    string              // the service tier that codex asks its server for, if any
	threads map[string]*thread  // ours and its sub-agents', by id
	patches map[string][]change // those under way, by item id
	limits  rateLimits
	usage   []request // since the last Turn returned
	turn    *turn     // nil between turns
}

// A turn is one of codex's turns on our thread, or all those of one goal.
type turn struct {
	ctx        context.Context // ends with the turn
	id         string
	goal       string         // its status; "" for none
	unheard    []input        // what the agent has not had yet
	text       string         // its last message
	heldBack   string         // the words of a hook that kept an input from the model
	usingTools bool           // its last item was a tool's, so another request will follow
	asking     sync.WaitGroup // questions that the agent did not wait on
	started    chan struct{}
	ended      chan error
}

// An input is a prompt or a steer.
type input struct {
	id, text    string
	steer, goal bool
}

func (in input) params(thread string) object {
	return object{"threadId": thread, "clientUserMessageId": in.id, "input": []object{{"type": "text", "text": in.text}}}
}

func (s *session) Turn(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	defer s.locked(func() { s.usage = nil })
	next, schema := input{id: rand.Text(), text: request.Prompt}, strict(request.Schema)
	if goal, ok := request.Goal(); ok {
		next.text = goal
		next.goal = true
	}
	if len(request.Schema) > 0 && schema == nil {
		next.text = plugin.SchemaInWords(next.text, request.Schema)
	}
	var answer plugin.Answer
	for {
		t, err := s.exchange(ctx, next, schema)
		blocked := t.heldBack != "" && !next.goal && slices.Contains(t.unheard, next) // codex pursues a goal all the same
		late := slices.DeleteFunc(t.unheard, func(in input) bool { return !in.steer })
		switch {
		case ctx.Err() != nil:
			return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
		case schema != nil && isSchemaRejected(err):
			next = input{id: rand.Text(), text: plugin.SchemaInWords("Go on.", request.Schema)}
			schema = nil
		case err != nil:
			return plugin.Answer{}, err
		case blocked && next.steer: // the answer to the prompt stands
			s.host.Emit(plugin.Event{Kind: plugin.Notice, Text: "the model did not get the steered words: " + t.heldBack})
			return answer, nil
		case blocked:
			return plugin.Answer{}, failure.Unasked(manifest.Name, t.heldBack)
		case len(late) > 0:
			answer.Text = t.text
			next = joined(late) // they came too late to join the work in hand
		default:
			return plugin.Answer{Text: t.text}, nil
		}
	}
}

func joined(steers []input) input {
	var texts []string
	for _, steer := range steers {
		texts = append(texts, steer.text)
	}
	return input{id: rand.Text(), text: strings.Join(texts, "\n\n"), steer: true}
}

// exchange runs one of codex's turns. Nothing else touches the turn that it returns.
func (s *session) exchange(ctx context.Context, in input, schema json.RawMessage) (*turn, error) {
	turnCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &turn{ctx: turnCtx, unheard: []input{in}, started: make(chan struct{}), ended: make(chan error, 1)}
	if ctx.Err() != nil {
		return t, failure.TurnInterrupted(manifest.Name)
	}
	if in.goal {
		t.goal = goalActive
	}
	defer s.finish()
	if err := s.begin(t, in, schema); err != nil {
		return t, err
	}
	if in.goal {
		return t, s.pursue(ctx, t, in.text)
	}
	return t, s.await(ctx, t)
}

func (s *session) await(ctx context.Context, t *turn) error {
	select {
	case err := <-t.ended:
		if err == nil {
			t.asking.Wait()
		}
		return err
	case <-s.peer.Done():
		if len(t.ended) > 0 {
			return <-t.ended
		}
		return s.peer.Err()
	case <-ctx.Done():
		s.interrupt(t)
		return failure.TurnInterrupted(manifest.Name)
	}
}

// begin returns once the turn can be steered and interrupted.
func (s *session) begin(t *turn, in input, schema json.RawMessage) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.locked(func() {
		s.turn = t
		s.spend()
	})
	params := in.params(s.id)
	if s.spec.Workdir != "" { // a resumed thread may have begun elsewhere
		params["cwd"] = s.spec.Workdir
	}
	s.selectTools(params)
	if schema != nil {
		params["outputSchema"] = schema
	}
	var reply struct{ Turn struct{ ID string } }
	if err := s.call("turn/start", params, &reply); err != nil {
		return err
	}
	s.locked(func() {
		if s.thread(s.id).turn == reply.Turn.ID { // perhaps one that codex began, which the prompt joined
			t.start(reply.Turn.ID)
		}
	})
	select {
	case <-t.started:
		return nil
	case <-s.peer.Done():
		return s.peer.Err()
	}
}

func (t *turn) start(id string) {
	if t.id == "" {
		t.id = id
		close(t.started)
	} else if t.goal != "" {
		t.id = id
	}
}

// end ends the turn. Of several outcomes, the first counts.
func (t *turn) end(err error) {
	if len(t.ended) == 0 {
		t.ended <- err
	}
}

func (s *session) finish() {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.locked(func() { s.turn = nil })
}

func (s *session) current() (t *turn) {
	s.locked(func() { t = s.turn })
	return t
}

func (s *session) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}
