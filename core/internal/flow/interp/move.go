package interp

import (
	"slices"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin"
)

// A CLI can fork only the whole of a conversation, and keeps each in one folder. So a session whose history must stay
// as it is, or that changes its environment, leaves its conversation behind and goes on in a fork of it.

// holder returns the ID under which the host has the session's history.
func (s *session) holder() string {
	if s.Moved && !s.answered {
		return s.Parent
	}
	return s.ID
}

// moveTo readies the session for a turn in env.
func (s *session) moveTo(c invocation, env envArg) error {
	if s.turns > 0 && (s.frozen || env.name() != s.Env) {
		if err := perform(c, &effect.Close{Session: s.ID}); err != nil {
			return err
		}
		s.formerIDs = append(s.formerIDs, s.ID)
		s.Parent = s.holder()
		s.ID = branchOf(c.thread).newSessionID()
		s.Moved = true
		s.answered = false
		s.frozen = false
	}
	s.env = env
	s.Env = env.name()
	return nil
}

// keep() returns a token, from which session(kept=) makes a session that knows all that this one does now.
func (s *session) keep(c invocation) (starlark.Value, error) {
	err := c.unpack()
	switch {
	case err != nil:
		return nil, err
	case s.closed:
		return nil, c.errorf("the session is closed; keep it before that")
	case s.busy:
		return nil, c.errorf("the session is in a turn; keep it before or after")
	case s.turns == 0 && !s.Moved:
		return nil, c.errorf("the session has had no turn, so there is nothing to keep")
	}
	if err := s.actor.require(plugin.CanFork, "keeping a session"); err != nil {
		return nil, err
	}
	keep := &effect.KeepSession{Session: s.holder(), Role: s.Role}
	s.frozen = s.frozen || keep.Session == s.ID
	return starlark.String(keep.Session), perform(c, keep)
}

// goOnFrom makes a new session a fork of the one that token stands for.
func (s *session) goOnFrom(c invocation, token string) error {
	s.Parent = token
	s.Moved = true
	return perform(c, &effect.FindSession{Session: token, Role: s.Role})
}

// freezeForFork lets a fork take its first turn at any time, if the flow is one that no journal replays. In any
// other flow it would change the steps that an earlier release has recorded.
func (s *session) freezeForFork(c invocation) (frozen bool) {
	if !branchOf(c.thread).frame.flow.Restarts() || !slices.Contains(s.actor.Capabilities, string(plugin.CanFork)) {
		return false
	}
	s.frozen = s.frozen || s.holder() == s.ID
	return true
}
