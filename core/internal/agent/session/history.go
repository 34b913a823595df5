package session

import (
	"cmp"
	"slices"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/sdk/plugin"
)

// A Past is where a session's history comes from.
type Past struct {
	Own      archive.Conversation // the session's own; zero until its CLI has named it
	Answered bool                 // a turn of Own ended well, so there is a history to lose
	Parent   archive.Conversation // the one to fork; zero unless the session is a fork
}

// cli names the CLI that has the conversation, or is "".
func (p Past) cli() string { return cmp.Or(p.Own.CLI, p.Parent.CLI) }

// firstAmong returns the index of the first agent whose CLI has the conversation, or else 0.
func (p Past) firstAmong(agents []launch.Agent) int {
	return max(0, slices.IndexFunc(agents, func(a launch.Agent) bool { return a.Adapter.Name == p.cli() }))
}

// source returns the conversation that a new process starts from, which may be zero, and whether it forks that.
func (p Past) source() (from archive.Conversation, fork bool) {
	if p.Own.ID != "" {
		return p.Own, false
	}
	return p.Parent, p.Parent.ID != ""
}

// usableAt returns the part of the past that a place's CLI can go on from.
func (p Past) usableAt(at *place) (usable Past) {
	if p.Parent.CLI == at.Adapter.Name && at.can(plugin.CanFork) {
		usable.Parent = p.Parent
	}
	if p.Own.CLI == at.Adapter.Name && at.can(plugin.CanResume) {
		usable.Own = p.Own
		usable.Answered = p.Answered && p.Own.ID != ""
	} else if p.Own.ID != "" {
		return Past{} // the parent lacks the turns since the fork
	}
	return usable
}

// A history is what a session's present CLI knows of the conversation.
type history struct {
	Past
	// needsTranscript is set until the CLI has been told of turns that are not in its own conversation.
	needsTranscript bool
}
