package core

import (
	"cmp"
	"encoding/json"
	"iter"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin/failure"
)

// A State says how far a run has come.
type State string

// The states of a run.
const (
	Running    State = "running"
	Unfinished State = "unfinished" // it was killed
	Done       State = "done"
	Failed     State = "failed"
	Stopped    State = "stopped" // by its context, a signal or its budget
)

// An Epic is the record of one run, as it was when it was listed.
type Epic struct {
	Name, Dir  string
	Flow, Task string
	PickedUp   string // the epic that it resumed, if any
	Continues  string // the epic that it continued, if any
	// Branch is the run's own, and PullRequest the address of the one that it opened. Either may be "".
	Branch, PullRequest string
	State               State
	Began               time.Time
	Ended               time.Time // zero if it has not
	Reason              string
	Failure             failure.Kind
	Value               json.RawMessage
}

// Epics lists the runs of a workspace, newest first. "" is the working directory.
func Epics(workspace string) ([]Epic, error) {
	workspace, err := paths.Workspace(cmp.Or(workspace, "."))
	if err != nil {
		return nil, err
	}
	all, err := epic.All(workspace)
	if err != nil {
		return nil, err
	}
	var epics []Epic
	for s := range all {
		epics = append(epics, Epic{
			Name: s.Name, Dir: s.Dir, Flow: s.Began.Flow, Task: s.Began.Task, PickedUp: s.Began.PickedUp,
			State: State(s.State), Began: s.BeganAt, Ended: s.EndedAt, Reason: s.Reason, Failure: s.Kind, Value: s.Value,
			Continues: s.Began.Continues, Branch: cmp.Or(s.Began.Branch, new(epic.Branch)).Name, PullRequest: s.PullRequest,
		})
	}
	return epics, nil
}

// Events yields the events that the run has stored so far.
func (e Epic) Events() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for stored, err := range (epic.Summary{Dir: e.Dir}).Events() {
			if !yield(newEvent(e.Name, stored), err) {
				return
			}
		}
	}
}
