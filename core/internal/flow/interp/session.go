package interp

import (
	"strconv"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// A session is the flow's side of a conversation.
type session struct {
	effect.Session
	env    envArg
	actor  actor
	value  *object
	turns  int  // begun
	busy   bool // some branch waits for its turn
	closed bool

	parent      *session
	parentTurns int // when it was forked
}

func newSession(c call, a actor, env envArg) *session {
	b := branchOf(c.thread)
	b.sessions++
	return &session{Session: effect.Session{ID: b.path + "/" + strconv.Itoa(b.sessions), Role: a.role, Env: env.name()}, env: env, actor: a}
}

func (s *session) object() *object {
	if s.value != nil {
		return s.value // so that a hook's session compares equal to the flow's
	}
	s.value = newObject("session", starlark.StringDict{
		"turn":  builtin("turn", s.turn),
		"fork":  builtin("fork", s.fork),
		"steer": builtin("steer", s.steer),
		"close": builtin("close", s.close),
	})
	return s.value
}

// turn is turn(prompt, schema=, budget=).
func (s *session) turn(c call) (starlark.Value, error) {
	turn, err := unpackTurn(c)
	switch {
	case err != nil:
		return nil, err
	case s.closed:
		return nil, c.errorf("the session is closed; start another with session()")
	case s.busy:
		return nil, c.errorf("the session is in a turn already; give each branch a session or a fork() of its own")
	case s.turns == 0 && s.parent != nil && s.parent.turns != s.parentTurns:
		// A CLI copies the history as it is at the fork's first turn.
		return nil, c.errorf("the session that this is a fork of has gone on since; give a fork its first turn before that")
	}
	return s.take(c, turn)
}

// fork is fork(env=).
func (s *session) fork(c call) (starlark.Value, error) {
	env := s.env
	switch err := c.unpackKeywords(0, "env??", &env); {
	case err != nil:
		return nil, err
	case s.turns == 0:
		return nil, c.errorf("the session has had no turn, so there is nothing to fork; use session()")
	case s.busy:
		return nil, c.errorf("the session is in a turn; fork it before or after")
	}
	fork := newSession(c, s.actor, env)
	fork.Parent, fork.parent, fork.parentTurns = s.ID, s, s.turns
	return fork.object(), nil
}

// steer is steer(text), from another branch than the turn's.
func (s *session) steer(c call) (starlark.Value, error) {
	steer := &effect.Steer{Session: s.ID}
	if err := c.unpack("text", &steer.Text); err != nil {
		return nil, err
	}
	if err := checkPrompt(c, steer.Text); err != nil {
		return nil, err
	}
	if !s.busy {
		return nil, raise(failure.Failed, "steer: the session has no running turn to speak into")
	}
	return starlark.None, perform(c, steer)
}

func (s *session) close(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	if s.busy {
		return nil, c.errorf("the session is in a turn; race() can interrupt that")
	}
	return starlark.None, s.end(c, true)
}
