package core

import (
	"time"

	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// An Event is one thing that happened in a run.
type Event struct {
	Epic string
	At   time.Time
	// Kind is as in events.jsonl, such as "begins", "text", "tool", "result" or
	// "printed". The last event of a run is "ended".
	Kind string
	Text string
	// Step numbers the turn or the command, so that overlapping ones can be told apart.
	Step int

	// These are empty outside a turn.
	Role, CLI, Model, Session string
	Account                   string // "" is the CLI's own sign-in
	Subagent                  string // its id, if it was not the agent itself

	Usage   Usage        // on "result" and "failed" the turn's, on "ended" the epic's
	Failure failure.Kind // on "failed" and "ran"
	Status  int          // on "ran": the command's exit status
}

// Usage is what was consumed, in tokens.
type Usage struct {
	Input, Output         int64
	CacheRead, CacheWrite int64    // no part of Input
	Cost                  *float64 // in US dollars; nil when unknown
}

func newEvent(epic string, e event.Event) Event {
	return Event{
		Epic: epic, At: e.At, Kind: string(e.Kind), Text: e.Text, Step: e.Step,
		Role: e.Agent, CLI: e.CLI, Account: e.Account, Model: e.Model, Session: e.Session, Subagent: e.Whose,
		Usage: newUsage(e.Usage), Failure: e.Failure, Status: e.Status,
	}
}

func newUsage(u *event.Usage) Usage {
	if u == nil {
		return Usage{}
	}
	return Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Cost: u.Cost}
}
