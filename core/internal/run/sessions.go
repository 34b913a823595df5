package run

import (
	"fmt"
	"slices"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// An openSession is a conversation, and the call that it ends with.
type openSession struct {
	*agent.Session
	call string
	on   machine.Machine
}

// conversationKey is where the journal keeps a session's [agent.Conversation].
func conversationKey(session string) string { return "session:" + session }

func (w *world) agentOf(role string) agent.Lineup {
	return w.agents[slices.IndexFunc(w.agents, func(a agent.Lineup) bool { return a.Role == role })]
}

// session opens a session at its first turn of this run, which need not be its first.
func (w *world) session(s effect.Session, env *environment.Environment, call string) (*agent.Session, error) {
	w.mu.Lock()
	open, isOpen := w.sessions[s.ID]
	w.mu.Unlock()
	if isOpen {
		return open.Session, nil
	}
	var past agent.Past
	_, past.Answered = w.answered.Load(s.ID)
	w.journal.Kept(conversationKey(s.ID), &past.Own)
	if s.Parent != "" && !w.journal.Kept(conversationKey(s.Parent), &past.Parent) {
		return nil, failure.New(failure.Lost, "there is no conversation to fork: no turn of the session reached its CLI")
	}
	placement := w.envs.placementOf(s.Role, w.envs.place(s.Env), env)
	if placement.Near != nil {
		w.envs.site.Tell(machine.Notice{Gap: true, Text: fmt.Sprintf("role %s is anchored: its CLI runs on %s, and its commands on %s", s.Role, placement.Harness, placement.Target)})
	}
	session, err := w.crew.NewSession(s.ID, w.agentOf(s.Role), env, placement, past)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sessions[s.ID] = openSession{session, call, env.Machine}
	return session, nil
}

func (w *world) close(id string) {
	w.mu.Lock()
	session, open := w.sessions[id]
	delete(w.sessions, id)
	w.mu.Unlock()
	if open {
		w.desk.unseat(id)
		session.Close()
		w.diffs.forget(id)
	}
}

func (w *world) closeSessions(chosen func(openSession) bool) {
	var ids []string
	w.mu.Lock()
	for id, session := range w.sessions {
		if chosen(session) {
			ids = append(ids, id)
		}
	}
	w.mu.Unlock()
	for _, id := range ids {
		w.close(id)
	}
}
