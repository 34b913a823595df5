package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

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
	compact     bool // it has no words, and asks for a compaction
}

func (in input) params(thread string) object {
	return object{"threadId": thread, "clientUserMessageId": in.id, "input": []object{{"type": "text", "text": in.text}}}
}

func (s *session) Turn(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	defer s.locked(func() { s.usage = nil })
	next, schema := input{id: rand.Text(), text: request.Prompt}, strict(request.Schema)
	next.compact = request.Compaction()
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
	if in.compact {
		return s.compact(t)
	}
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
	return s.awaitStart(t)
}

// compact begins a compaction. codex runs it as a turn, whose id comes only in a notification.
func (s *session) compact(t *turn) error {
	if err := s.call("thread/compact/start", object{"threadId": s.id}, nil); err != nil {
		return err
	}
	return s.awaitStart(t)
}

func (s *session) awaitStart(t *turn) error {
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

func (s *session) Steer(_ context.Context, text string) error {
	return s.steer(s.current(), input{id: rand.Text(), text: text, steer: true})
}

// steer sends in to the running turn, and notes it as unheard. If codex's turn is already over, unheard words become the next
// turn's prompt.
func (s *session) steer(t *turn, in input) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if t == nil || t != s.current() || t.ctx.Err() != nil {
		return failure.New(failure.Failed, "codex has no running turn to steer")
	}
	params := in.params(s.id)
	s.locked(func() {
		t.unheard = append(t.unheard, in)
		params["expectedTurnId"] = t.id
	})
	_ = s.call("turn/steer", params, nil)
	return nil
}

// interrupt stops the agent, its sub-agents, and the commands of them all, which
// codex would leave running. A call fails only if there is nothing left to stop.
func (s *session) interrupt(t *turn) {
	if s.goals {
		s.clearGoal(s.id)
	}
	params := object{"threadId": s.id}
	s.locked(func() { params["turnId"] = t.id })
	_ = s.call("turn/interrupt", params, nil)
	select {
	case <-t.ended:
	case <-s.peer.Done():
	}
	s.stopThreads()
}

func (s *session) stopThreads() {
	turns := map[string]string{}
	s.locked(func() {
		for id, th := range s.threads {
			turns[id] = th.turn
		}
	})
	for thread, turn := range turns {
		if turn != "" {
			_ = s.call("turn/interrupt", object{"threadId": thread, "turnId": turn}, nil)
		}
		_ = s.call("thread/backgroundTerminals/clean", object{"threadId": thread}, nil)
	}
}

// While a goal is active, codex follows each of its turns with another.
const (
	goalActive   = "active"
	goalComplete = "complete"
)

// pursue sets the goal and waits until codex is through with it. t must have begun, because only a turn tells codex the
// workdir.
func (s *session) pursue(ctx context.Context, t *turn, goal string) error {
	err := s.call("thread/goal/set", object{"threadId": s.id, "objective": goal, "status": goalActive, "origin": "user"}, nil)
	if err != nil {
		s.locked(func() { s.setGoal("") })
		s.interrupt(t)
		return err
	}
	err = s.await(ctx, t)
	var status string
	s.locked(func() { status = t.goal })
	s.clearGoal(s.id)
	if err != nil {
		s.stopThreads()
	} else if status != goalComplete {
		err = failure.New(failure.Failed, "codex stopped with the goal %s; give the goal again to go on", status)
	}
	return err
}

// clearGoal removes a thread's goal. It ignores the error, which means that there is no goal or that codex has exited.
func (s *session) clearGoal(thread string) {
	_ = s.call("thread/goal/clear", object{"threadId": thread, "origin": "user"}, nil)
}

// onGoal and setGoal run with s.mu held.
func (s *session) onGoal(n *notification) {
	if s.turn != nil && s.turn.id != "" && s.turn.goal != "" && n.ThreadID == s.id {
		s.setGoal(cmp.Or(n.Goal.Status, "cleared"))
	}
}

func (s *session) setGoal(status string) {
	s.turn.goal = status
	if status != goalActive && s.thread(s.id).turn == "" {
		s.turn.end(nil)
	}
}

// A conversation holds the current codex process, and replaces it to switch codex's goals on or off. They are on only for a
// turn that sets a goal, because with them the agent could start turns that nobody asked for.
type conversation struct{ current atomic.Pointer[session] }

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	s, err := start(ctx, host, spec, false)
	c := &conversation{}
	c.current.Store(s)
	return c, err
}

func (c *conversation) Turn(ctx context.Context, request plugin.Turn) (_ plugin.Answer, err error) {
	s := c.current.Load()
	if _, goal := request.Goal(); goal != s.goals {
		if s, err = s.restart(goal); err != nil {
			return plugin.Answer{}, err
		}
		c.current.Store(s)
	}
	return s.Turn(ctx, request)
}

func (c *conversation) Steer(ctx context.Context, text string) error {
	return c.current.Load().Steer(ctx, text)
}

// restart ends this codex first, since a thread can have only one writer.
func (s *session) restart(goals bool) (*session, error) {
	s.process.Stop()
	<-s.peer.Done()
	spec := s.spec
	s.locked(func() {
		if s.saved {
			spec.Resume = s.id
			spec.Fork = false
		}
	})
	return start(s.life, s.host, spec, goals)
}
