package agent

import (
	"cmp"
	"slices"

	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin"
)

// A Conversation is what it takes to go on with a session, or to fork it, once
// it has closed or in a later run. The journal stores it.
type Conversation struct {
	CLI  string `json:"cli"`
	ID   string `json:"id"`
	Home string `json:"home"` // the CLI's, where a killed run leaves the files
	// Parents are those that it descends from, the nearest first. A CLI may keep
	// a fork's early history in their files.
	Parents []string `json:"parents,omitempty"`
}

// A Past is where a session's history comes from.
type Past struct {
	Own      Conversation // from an earlier run; zero if there is none
	Answered bool         // a turn of Own's ended well
	Parent   Conversation // to fork; zero if there is none
}

// placeAmong returns the first place that can go on with the conversation, else the first.
func (p Past) placeAmong(places []Agent) int {
	return max(0, slices.IndexFunc(places, func(a Agent) bool { return a.Adapter.Name == cmp.Or(p.Own.CLI, p.Parent.CLI) }))
}

// settleAt moves the session to a place, and takes up what its CLI can use of past.
func (s *Session) settleAt(place int, past Past) {
	agent := s.places[place]
	name, manifest := agent.Adapter.Name, agent.Adapter.Manifest
	var own, parent Conversation
	if past.Parent.CLI == name && manifest.Can(plugin.CanFork) {
		parent = past.Parent
	}
	if past.Own.CLI == name && manifest.Can(plugin.CanResume) {
		own = past.Own
	} else if past.Own.ID != "" {
		parent = Conversation{} // it lacks the turns since the fork
	}
	s.locked(func() { s.at, s.agent, s.home, s.own, s.parent = place, agent, s.homeOf(agent), own, parent })
	s.answered = past.Answered && own.ID != ""
	if from := cmp.Or(past.Own.CLI, past.Parent.CLI); from != "" && own.ID == "" && parent.ID == "" {
		s.locked(func() { s.uninformed = true })
		s.note("%s cannot go on with a conversation that role %s had on %s, so it starts one from a transcript", name, agent.Role, from)
	}
}

func (s *Session) past() (past Past) {
	s.locked(func() { past = Past{Own: s.own, Answered: s.answered, Parent: s.parent} })
	return past
}

// source returns the conversation that a new process starts from, if any.
func (s *Session) source() (from Conversation, fork bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.own.ID != "" {
		return s.own, false
	}
	return s.parent, s.parent.ID != ""
}

// identified notes the CLI's name for the conversation. A CLI that gives a
// resumed one a new name has forked it.
func (s *Session) identified(id string) {
	from, _ := s.source()
	c := Conversation{CLI: s.agent.Adapter.Name, ID: id, Home: s.home, Parents: from.Parents}
	if from.ID != "" && from.ID != id {
		c.Parents = slices.Concat([]string{from.ID}, from.Parents)
	}
	s.mu.Lock()
	s.own = c
	t, uninformed := s.turn, s.uninformed
	s.mu.Unlock()
	if t == nil {
		s.crew.record(s.agent, c, s.placement.Harness, nil)
		return
	}
	// After a kill, one that lacks the transcript would pass for the whole history.
	if !uninformed && (from.ID != id || from.Home != s.home) {
		t.identified(c)
	}
	s.crew.record(s.agent, c, s.placement.Harness, t.call)
}

// record has the epic keep a conversation, and lists it there once.
func (c *Crew) record(agent Agent, conversation Conversation, harness string, in *epic.Call) {
	where, isNew := c.archive.track(agent.Adapter.Manifest, conversation.Home, conversation.ID)
	if !isNew {
		return
	}
	opened := epic.Opened{Agent: agent.Role, Backend: conversation.CLI, Provider: agent.Provider(), Session: conversation.ID, Where: where, Home: conversation.Home, Harness: harness, In: in}
	if len(conversation.Parents) > 0 {
		opened.Parent = conversation.Parents[0]
	}
	c.run.Opened(opened)
}

// Salvage has the epic take a conversation that a killed run left in its CLI's
// home, although no turn of this run may go on with it.
func (c *Crew) Salvage(lineup Lineup, left Conversation) {
	agent := lineup.All()[Past{Own: left}.placeAmong(lineup.All())]
	manifest := agent.Adapter.Manifest
	if left.CLI == agent.Adapter.Name && c.archive.wants(manifest, left) && c.archive.restore(manifest, left, left.Home) == nil {
		c.record(agent, left, "", nil)
	}
}
