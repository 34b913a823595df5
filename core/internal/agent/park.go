package agent

import (
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// parkable reports whether the session has processes, and could go on without them.
func (s *Session) parkable() bool {
	manifest := s.agent.Adapter.Manifest
	switch {
	case s.wire == nil:
		return false
	case s.ID() == "":
		return !s.answered // so there is no conversation to lose
	case manifest.Generic: // its manifest cannot know what each of its CLIs can do
		return s.wire.Resumable()
	}
	return manifest.Can(plugin.CanResume)
}

// jobs names what the agent has left running, under its CLI or under one of its MCP servers.
func (s *Session) jobs() (names []string) {
	if !s.usedTools.Load() {
		return nil
	}
	for _, cli := range s.running() {
		names = append(names, cli.Jobs()...)
	}
	for _, server := range s.servers {
		names = append(names, server.Jobs()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(s.agent.Adapter.Manifest.Helpers, name) })
}

func (s *Session) park(jobs []string) {
	if len(jobs) > 0 {
		s.note("an idle session of role %s gives up its CLI, which ends its background jobs (%s), since %d others already keep theirs; "+
			"call close() on sessions that the flow no longer needs", s.agent.Role, strings.Join(jobs, ", "), maxWithJobs)
	}
	s.disconnect()
}
