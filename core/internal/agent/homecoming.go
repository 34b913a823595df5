package agent

import (
	"context"
	"path"
	"slices"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
)

// filesOf names those of a conversation and of its parents, under a home.
func (s *Session) filesOf(c Conversation) (choice bundle.Choice) {
	for _, id := range slices.Concat([]string{c.ID}, c.Parents) {
		choice.Names = append(choice.Names, plugin.SessionPatterns(s.agent.Adapter.Manifest.Sessions, id)...)
	}
	return choice
}

// keepConversation copies what is new in it into the epic.
func (s *Session) keepConversation() {
	s.fetchConversation()
	s.crew.archive.update(s.agent.Adapter.Manifest, s.home, s.ID())
}

// fetchConversation brings its files from another machine.
func (s *Session) fetchConversation() {
	if s.far == nil || s.berth.home == "" || s.ID() == "" {
		return
	}
	var err error
	for range 3 { // the CLI may be rewriting a file
		if err = machine.SyncFolders(context.Background(), s.far, s.berth.home, machine.Local{}, s.home, s.filesOf(Conversation{ID: s.ID()}), machine.Update); err == nil {
			return
		}
	}
	s.berth.stranded = true
	s.note("the epic lacks the latest of a conversation of role %s, which could not be brought from %s on its machine: %v", s.agent.Role, s.berth.home, err)
}

// vacate removes what a closed session has left on another machine. Whatever stays is only a copy.
func (s *Session) vacate() {
	switch b := s.berth; {
	case s.far == nil || b.home == "" || b.stranded || s.drops() != b.drops:
	case b.folder != "":
		_ = machine.RemoveAll(s.far, b.folder)
	default:
		home, err := s.far.OpenDir(b.home)
		if err != nil {
			return
		}
		defer home.Close()
		own := s.past().Own
		own.Parents = slices.DeleteFunc(slices.Clone(own.Parents), s.crew.isOpen)
		left := s.filesOf(own)
		left.AnyLink = true
		entries, _ := home.List(left)
		for _, entry := range entries {
			if slices.ContainsFunc(left.Names, func(pattern string) bool { fits, _ := path.Match(pattern, entry.Name); return fits }) {
				_ = home.RemoveAll(entry.Name)
			}
		}
	}
}

// isOpen reports whether a session of the run is in the conversation with that id.
func (c *Crew) isOpen(id string) bool {
	return slices.ContainsFunc(c.sessions(), func(s *Session) bool { return s.ID() == id })
}
