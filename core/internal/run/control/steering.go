package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/plan"
)

// messagesKey is where the journal keeps the waiting messages for a resumed run.
// They are part of no effect, so they change no replay.
const messagesKey = "words"

// Steering finds the turn that words are meant for, whether a flow steers or a person speaks.
// A flow's words fail if their turn is over. A person's wait for the next prompt instead.
// It is safe for concurrent use.
type Steering struct {
	agents  plan.Agents
	stream  *stream.Stream
	journal *journal.Journal
	board   *board.Tracker

	mu       sync.Mutex
	turns    map[string]*turn // those that the flow waits for, by session
	targets  map[string]*turn // what each steer was meant for, by its step; nil if there was no turn
	sessions []*openSession   // oldest first
	opened   map[string]int   // how many sessions each role has had
	waiting  []*message
}

// An openSession is a session that has had a turn in this run.
type openSession struct {
	id, role string
	key      string // role/N, by which a person names it
	item     string // that its latest turn is part of
	session  *session.Session
	env      *environment.Environment
	turn     *turn // nil between turns
}

// label returns the session's key, and its item if it has one.
func (s *openSession) label() string {
	if s.item == "" {
		return s.key
	}
	return fmt.Sprintf("%s (%s)", s.key, s.item)
}

// A message is something that a person said and no agent has heard yet.
type message struct {
	Role     string `json:"role"`           // "" is any
	Item     string `json:"item,omitempty"` // only a turn within this item may hear it
	Text     string `json:"text"`
	session  string // "" is whichever of the role's sessions takes the next turn
	inPrompt bool   // a running turn has it in its prompt
	missed   bool   // the person has been told that its item ended without it
}

func (m *message) waitsFor(s *openSession) bool {
	if m.inPrompt || m.Item != "" && !board.Within(s.item, m.Item) {
		return false
	}
	return (m.Role == "" || m.Role == s.role) && (m.session == "" || m.session == s.id)
}

func (m *message) addressee() string {
	if m.Item != "" {
		return fmt.Sprintf("item %q", m.Item)
	}
	return "role " + m.Role
}

// NewSteering takes over the messages that a resumed run left unheard.
func NewSteering(agents plan.Agents, events *stream.Stream, log *journal.Journal, items *board.Tracker) *Steering {
	s := &Steering{agents: agents, stream: events, journal: log, board: items, turns: map[string]*turn{}, targets: map[string]*turn{}, opened: map[string]int{}}
	log.Kept(messagesKey, &s.waiting)
	items.OnEnd(s.itemEnded)
	return s
}

// itemEnded tells of the messages that an item has not heard. They wait on, since the flow or a resume may take the item up again.
func (s *Steering) itemEnded(name string) {
	var notes []event.Event
	s.mu.Lock()
	for _, m := range s.waiting {
		if m.Item != "" && board.Within(m.Item, name) && !m.missed {
			m.missed = true
			text := fmt.Sprintf("%s has ended, and took no turn that could hear: %.200s", m.addressee(), s.stream.Mask(m.Text))
			notes = append(notes, event.Event{At: time.Now(), Kind: event.Note, Item: m.Item, Text: text})
		}
	}
	s.mu.Unlock()
	if len(notes) > 0 {
		s.stream.Emit(notes...)
	}
}

// Follow returns the queue that the flow must use. Only the order in which the flow starts its steps
// tells which turn a steer is meant for: by the time that the steer runs, that turn may be over, or not yet begun.
func (s *Steering) Follow(queue effect.Queue) effect.Queue {
	return &followedQueue{Queue: queue, steering: s, started: map[string]effect.Effect{}}
}

type followedQueue struct {
	effect.Queue
	steering *Steering
	started  map[string]effect.Effect // by step
}

func (q *followedQueue) Start(step effect.Step) {
	s := q.steering
	q.started[step.ID] = step.Effect
	s.mu.Lock()
	switch e := step.Effect.(type) {
	case *effect.Turn:
		s.turns[e.Session.ID] = newTurn()
	case *effect.Steer:
		s.targets[step.ID] = s.turns[e.Session]
	}
	s.mu.Unlock()
	q.Queue.Start(step)
}

func (q *followedQueue) Next() (string, error) {
	id, err := q.Queue.Next()
	s := q.steering
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e := q.started[id].(type) {
	case *effect.Turn:
		close(s.turns[e.Session.ID].settled)
		delete(s.turns, e.Session.ID)
	case *effect.Steer:
		// A steer that succeeds before its turn has begun was replayed.
		if t := s.targets[id]; err == nil && t != nil && t.session == nil {
			t.replayed = append(t.replayed, e.Text)
		}
		delete(s.targets, id)
	}
	delete(q.started, id)
	return id, err
}

// Steer carries out a flow's steer step.
func (s *Steering) Steer(ctx context.Context, step string, e *effect.Steer) error {
	s.mu.Lock()
	t := s.targets[step]
	if t == nil {
		s.mu.Unlock()
		return session.ErrTurnOver
	}
	speak := steerer.Steer
	if e.Cut {
		speak = steerer.Cut
	}
	send := t.enqueueAs(speak, e.Text)
	s.mu.Unlock()
	err := send(ctx)
	if errors.Is(err, session.ErrTurnOver) { // the flow must get the turn's result before it learns that
		select {
		case <-t.settled:
		case <-ctx.Done():
		}
	}
	return err
}

// BeginTurn opens a turn to words, and returns its prompt with the waiting messages added.
// Call end when the turn returns. Unless it has heard its prompt, those messages wait again.
func (s *Steering) BeginTurn(ctx context.Context, item string, e *effect.Turn, conversation *session.Session, env *environment.Environment) (prompt string, end func(heard bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.find(e.Session.ID)
	if open == nil {
		role := e.Session.Role
		s.opened[role]++
		open = &openSession{id: e.Session.ID, role: role, key: fmt.Sprint(role, "/", s.opened[role]), session: conversation, env: env}
		s.sessions = append(s.sessions, open)
	}
	open.item = item
	prompt = e.Prompt
	var added []*message
	for _, m := range s.waiting {
		if m.waitsFor(open) {
			m.inPrompt = true
			added = append(added, m)
			prompt += "\n\n" + m.Text
		}
	}
	open.turn = s.turns[open.id]
	endTurn := open.turn.begin(ctx, conversation)
	return prompt, func(heard bool) {
		s.mu.Lock()
		open.turn = nil
		s.mu.Unlock()
		endTurn()
		if heard && len(added) > 0 {
			s.forget(added...)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, m := range added {
			m.inPrompt = false
		}
	}
}

// Closed leaves the messages for a closed session to the next turn of its role.
func (s *Steering) Closed(session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions = slices.DeleteFunc(s.sessions, func(open *openSession) bool { return open.id == session })
	for _, m := range s.waiting {
		if m.session == session {
			m.session = ""
		}
	}
}

// find returns an open session, or nil. s.mu is held.
func (s *Steering) find(id string) *openSession {
	if i := slices.IndexFunc(s.sessions, func(open *openSession) bool { return open.id == id }); i >= 0 {
		return s.sessions[i]
	}
	return nil
}

// say keeps a person's words until an agent has heard them. If a turn that they are for is running, it steers them in.
func (s *Steering) say(by, to, text string) error {
	item, err := s.itemMeant(to)
	if err != nil {
		return err
	}
	role, addressee, err := s.address(to, item)
	if err != nil {
		return err
	}
	m := &message{Role: role, Item: item, Text: text}
	said := event.Event{At: time.Now(), Kind: event.Said, Text: text, Agent: role}
	if addressee != nil {
		said = addressee.session.Event(event.Said, text)
	}
	said.By = by
	said.Item = s.itemOf(addressee, item)
	s.stream.Emit(said) // before the agent can act on it

	s.mu.Lock()
	defer s.mu.Unlock()
	if addressee != nil && s.find(addressee.id) != nil { // it may have closed meanwhile
		m.session = addressee.id
	}
	s.setWaiting(append(s.waiting, m))
	if i := slices.IndexFunc(s.sessions, func(open *openSession) bool { return open.turn != nil && m.waitsFor(open) }); i >= 0 {
		m.session = s.sessions[i].id
		t := s.sessions[i].turn
		send := t.enqueue(text)
		t.sending.Go(func() {
			if send(t.ctx) == nil {
				s.forget(m)
			}
		})
	}
	return nil
}

// itemOf returns the item that a session works on, or for nil the one given.
func (s *Steering) itemOf(open *openSession, otherwise string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open == nil {
		return otherwise
	}
	return open.item
}

// itemMeant returns the name of the item that to means, or "" if it means none. A role or a session comes before an item of the same name.
func (s *Steering) itemMeant(to string) (string, error) {
	s.mu.Lock()
	_, _, err := s.matching(to, "")
	s.mu.Unlock()
	if err == nil || to == "" {
		return "", nil
	}
	names := s.board.Find(to)
	open := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s.board.StateOf(name).Over() })
	switch {
	case len(names) == 0:
		return "", nil
	case len(open) == 0:
		return "", fmt.Errorf("the item %q has ended, so no agent works on it; name one that is running or queued", names[0])
	case len(open) > 1:
		return "", fmt.Errorf("that could be more than one item; name one of: %s", quoteSome(open))
	}
	return open[0], nil
}

func quoteSome(names []string) string {
	const most = 10
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}

func (s *Steering) forget(heard ...*message) {
	defer s.stream.Changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setWaiting(slices.DeleteFunc(s.waiting, func(m *message) bool { return slices.Contains(heard, m) }))
}

// setWaiting needs s.mu. It ignores a failure to write, which the next step meets too.
func (s *Steering) setWaiting(waiting []*message) {
	s.waiting = waiting
	_ = s.journal.Keep("", messagesKey, waiting)
}

// matching returns the roles and the open sessions that to may mean. If any of those
// sessions is in a turn, it leaves out the idle ones. item is the item that to means, if any. s.mu is held.
func (s *Steering) matching(to, item string) (roles []string, sessions []*openSession, err error) {
	var known []string
	for _, a := range s.agents {
		known = append(known, a.Role)
		if to == "" || to == a.Role {
			roles = append(roles, a.Role)
		}
	}
	var working []*openSession
	var items []string
	for _, open := range s.sessions {
		known = append(known, open.key)
		if open.item != "" && open.turn != nil && !slices.Contains(items, open.item) {
			items = append(items, open.item)
		}
		if to == "" || to == open.role || to == open.key || item != "" && board.Within(open.item, item) {
			sessions = append(sessions, open)
			if open.turn != nil {
				working = append(working, open)
			}
		}
	}
	switch {
	case len(known) == 0:
		err = errors.New("this run has no agents to speak to")
	case len(sessions)+len(roles) == 0 && item == "" && len(items) > 0:
		err = fmt.Errorf("this run has no agent or item %.80q; name one of: %s, %s", to, strings.Join(known, ", "), quoteSome(items))
	case len(sessions)+len(roles) == 0 && item == "":
		err = fmt.Errorf("this run has no agent %.80q; name one of: %s", to, strings.Join(known, ", "))
	case len(working) > 0:
		sessions = working
	}
	return roles, sessions, err
}

// address settles whom to means: one session, or with nil the next turn of the role. For an item, the role is "" unless a session is working.
func (s *Steering) address(to, item string) (role string, _ *openSession, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names, sessions, err := s.matching(to, item)
	switch working := len(sessions) > 0 && sessions[0].turn != nil; {
	case err != nil:
		return "", nil, err
	case item != "" && !working:
		return "", nil, nil
	case len(sessions) == 1 && (working || len(names) == 0):
		return sessions[0].role, sessions[0], nil
	case working:
		names = nil
		for _, open := range sessions {
			names = append(names, open.label())
		}
	case len(names) == 1:
		return names[0], nil, nil
	}
	return "", nil, fmt.Errorf("that could be for more than one agent; name one of: %s", strings.Join(names, ", "))
}

// newest returns the newest session that to may mean. If there is none, it returns the first such role.
func (s *Steering) newest(to string) (role string, _ *openSession, err error) {
	item, err := s.itemMeant(to)
	if err != nil {
		return "", nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	roles, sessions, err := s.matching(to, item)
	switch {
	case err != nil:
		return "", nil, err
	case len(sessions) == 0 && item != "":
		return "", nil, fmt.Errorf("no agent works on the item %q just now; name a role instead", item)
	case len(sessions) == 0:
		return roles[0], nil, nil
	}
	last := sessions[len(sessions)-1]
	return last.role, last, nil
}

func (s *Steering) status() (all []live.Session) {
	s.mu.Lock()
	sessions := slices.Clone(s.sessions)
	for _, open := range sessions {
		now := live.Session{Key: open.key, Item: open.item, Role: open.role}
		if open.turn != nil {
			now.Since = open.turn.since
		}
		for _, m := range s.waiting {
			if m.waitsFor(open) && !m.missed {
				now.Waiting = append(now.Waiting, s.stream.Mask(m.Text))
			}
		}
		all = append(all, now)
	}
	s.mu.Unlock()
	for i, open := range sessions { // a session has a lock of its own
		e := open.session.Event("", "")
		all[i].CLI = e.CLI
		all[i].Model = e.Model
		all[i].Account = e.Account
		all[i].ID = e.Session
	}
	return all
}

// A steerer can put words into its running turn. An [session.Session] is one.
type steerer interface {
	Steer(ctx context.Context, text string, over <-chan struct{}) error
	Cut(ctx context.Context, text string, over <-chan struct{}) error
}

// A turn is the one way by which words reach a running turn, a flow's steer and
// a person's alike. It hands them to the CLI one at a time, in the order of their coming.
type turn struct {
	begun   chan struct{} // closed once the turn can take new words
	ended   chan struct{} // closed once the session's turn has returned
	settled chan struct{} // closed once the flow has the turn's result, even if it never began

	// The mutex of Steering guards the rest, and begin sets the first three.
	session  steerer
	since    time.Time
	ctx      context.Context // of the sendings that no step waits for
	replayed []string        // the steers that the turn had before an earlier run was cut off
	last     chan struct{}   // closed when the latest sending is over
	sending  sync.WaitGroup  // the sendings that no step waits for
}

func newTurn() *turn {
	begun := make(chan struct{})
	return &turn{begun: begun, last: begun, ended: make(chan struct{}), settled: make(chan struct{})}
}

// begin opens the turn to words. A turn that was cut off gets its old steers first, as it gets its prompt again.
func (t *turn) begin(ctx context.Context, to steerer) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	t.session = to
	t.since = time.Now()
	t.ctx = ctx
	t.sending.Go(func() {
		defer close(t.begun)
		for _, text := range t.replayed {
			_ = to.Steer(ctx, text, t.ended) // the flow has had this steer's outcome already
		}
	})
	return func() {
		defer cancel()
		close(t.ended)
		// Wait a little for the adapter's last reply, which decides whether the next prompt repeats the words.
		defer time.AfterFunc(stream.StallLimit, cancel).Stop()
		t.sending.Wait()
	}
}

// enqueue gives text the next position in the line. The caller must call send, without the mutex.
func (t *turn) enqueue(text string) (send func(context.Context) error) {
	return t.enqueueAs(steerer.Steer, text)
}

// enqueueAs is enqueue, with the method of the session that gets the words.
func (t *turn) enqueueAs(speak func(steerer, context.Context, string, <-chan struct{}) error, text string) (send func(context.Context) error) {
	before, done := t.last, make(chan struct{})
	t.last = done
	return func(ctx context.Context) error {
		defer close(done)
		for _, ready := range []chan struct{}{t.begun, before} {
			select {
			case <-ready:
			case <-t.settled:
				return session.ErrTurnOver
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return speak(t.session, ctx, text, t.ended)
	}
}
