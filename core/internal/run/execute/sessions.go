package execute

import (
	"fmt"
	"maps"
	"sync"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// sessions holds a flow's conversations, by the IDs that the flow gives them. It is safe for concurrent use.
type sessions struct {
	agents  plan.Agents
	pool    *session.Pool
	envs    *envs.Table
	journal *journal.Journal
	closed  func(id string) // called as a session closes

	mu          sync.Mutex
	open        map[string]openSession
	transcripts map[string]session.Transcript
	answered    map[string]bool // the sessions that have a replayed answer, and so a history to lose
}

type openSession struct {
	*session.Session
	call string          // it closes when this call returns
	on   machine.Machine // or when this machine is given back
}

// conversationKey is where the journal keeps a session's [archive.Conversation].
func conversationKey(session string) string { return "session:" + session }

// get returns a session, and opens it for its first turn in this run. It may have had turns in an earlier run.
func (all *sessions) get(s effect.Session, env *environment.Environment, call string) (*session.Session, error) {
	all.mu.Lock()
	open, isOpen := all.open[s.ID]
	past := session.Past{Answered: all.answered[s.ID]}
	all.mu.Unlock()
	if isOpen {
		return open.Session, nil
	}
	all.journal.Kept(conversationKey(s.ID), &past.Own)
	if s.Parent != "" && !all.journal.Kept(conversationKey(s.Parent), &past.Parent) {
		return nil, failure.New(failure.Lost, "there is no conversation to fork: no turn of the session reached its CLI")
	}
	placement := all.envs.Placement(s.Role, s.Env, env.Grant)
	if placement.Near != nil {
		all.envs.Site.Tell(machine.Notice{Gap: true, Text: fmt.Sprintf("role %s is anchored: its CLI runs on %s, and its commands on %s", s.Role, placement.Harness, placement.Target)})
	}
	opened, err := all.pool.NewSession(s.ID, all.agents.Of(s.Role), env, placement, past)
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[s.ID] = openSession{opened, call, env.Machine}
	return opened, nil
}

// find returns those of the sessions that are open.
func (all *sessions) find(ids []string) (found []*session.Session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, id := range ids {
		if open, isOpen := all.open[id]; isOpen {
			found = append(found, open.Session)
		}
	}
	return found
}

func (all *sessions) close(id string) {
	all.mu.Lock()
	open, isOpen := all.open[id]
	delete(all.open, id)
	all.mu.Unlock()
	if isOpen {
		all.closed(id)
		open.Close()
	}
}

func (all *sessions) closeWhere(chosen func(openSession) bool) {
	all.mu.Lock()
	open := maps.Clone(all.open)
	all.mu.Unlock()
	for id, s := range open {
		if chosen(s) {
			all.close(id)
		}
	}
}

// recall follows a replayed turn. At a session's first, it collects the conversation
// that a killed run may have left in the CLI's home.
func (all *sessions) recall(e *effect.Turn) {
	all.transcribe(e)
	all.mu.Lock()
	first := !all.answered[e.Session.ID]
	all.answered[e.Session.ID] = true
	all.mu.Unlock()
	var left archive.Conversation
	if first && all.journal.Kept(conversationKey(e.Session.ID), &left) {
		all.pool.Recover(all.agents.Of(e.Session.Role), left)
	}
}

// transcript returns a session's turns so far. A fork starts with its parent's.
func (all *sessions) transcript(s effect.Session) session.Transcript {
	all.mu.Lock()
	defer all.mu.Unlock()
	if own, begun := all.transcripts[s.ID]; begun {
		return own
	}
	return all.transcripts[s.Parent]
}

// transcribe adds an answered turn to its session's transcript, unless no turn can follow.
func (all *sessions) transcribe(e *effect.Turn) {
	if e.Last {
		return
	}
	transcript := all.transcript(e.Session).With(e.Prompt, e.Result.Text)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.transcripts[e.Session.ID] = transcript
}
