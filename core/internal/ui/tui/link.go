package tui

import (
	"cmp"
	"context"
	"slices"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/transcript"
)

// A link is the run on the screen. Those of its methods that only ask work on nil.
type link struct {
	run    live.Run
	cancel context.CancelFunc // ends the following
	epic   epic.Summary
	status live.Status
	over   bool // its last event has come, or its process has gone
	losses int  // of the connection, in a row

	floor, end int64 // /clear hides what lies before floor
	log        *transcript.Transcript
	tab        tab
	unread     map[string]bool // by role

	answered string // the question last answered here, which the status may still list
	option   int    // the one under the cursor, from 1; 0 is none
	claimed  bool
	asides   []*aside
}

func (l *link) close() {
	if l != nil {
		l.cancel()
		_ = l.run.Close() // the run does not depend on it
	}
}

func (l *link) live() bool     { return l != nil && !l.over }
func (l *link) chat() bool     { return l != nil && l.epic.Began.Flow == chatFlow }
func (l *link) stopping() bool { return l.live() && l.status.State == live.Stopping }

// question returns the one that a plain line answers, or nil.
func (l *link) question() *live.Question {
	if !l.live() {
		return nil
	}
	var found *live.Question
	for i := range l.status.Questions {
		q := &l.status.Questions[i]
		if q.ID != l.answered && (found == nil || found.Role != l.tab.role && q.Role == l.tab.role && q.Role != "") {
			found = q
		}
	}
	return found
}

// betweenTurns reports whether a chat waits for the next message.
func (l *link) betweenTurns() bool {
	q := l.question()
	return l.chat() && q != nil && q.Role == ""
}

// A tab is a transcript that can be turned to: everything, a role's, or a session's.
type tab struct{ role, key, id string }

func (t tab) label() string { return cmp.Or(t.key, t.role, "all") }

// tabs leaves out those that would show the same as another.
func (l *link) tabs() []tab {
	tabs := []tab{{}}
	for _, agent := range l.epic.Began.Agents {
		if len(l.epic.Began.Agents) > 1 {
			tabs = append(tabs, tab{role: agent.Agent})
		}
		for _, s := range l.status.Sessions {
			if s.Role == agent.Agent && l.hasSibling(s) {
				tabs = append(tabs, tab{s.Role, s.Key, s.ID})
			}
		}
	}
	if !slices.Contains(tabs, l.tab) {
		tabs = append(tabs, l.tab) // a session that has closed stays until it is left
	}
	return tabs
}

func (l *link) hasSibling(s live.Session) bool {
	return slices.ContainsFunc(l.status.Sessions, func(other live.Session) bool { return other.Role == s.Role && other.Key != s.Key })
}

// target names whom words go to, as [live.Run.Say] takes it.
func (l *link) target() string { return cmp.Or(l.tab.key, l.tab.role) }

// show turns to a tab, which is read afresh from disk.
func (l *link) show(t tab, details bool) {
	l.tab = t
	view := transcript.View{Role: t.role, Session: t.id, Details: details, Chat: l.chat()}
	if t.key != "" && t.id == "" {
		view.Session = t.key // matches nothing, until the session has an id
	}
	l.log = transcript.New(view, l.floor, l.end)
	if delete(l.unread, t.role); t.role == "" {
		clear(l.unread)
	}
}
