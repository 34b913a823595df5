// Package board holds a run's items of work: the branches and phases that its flow has
// named, each with its state, time, cost and changes. Every view of a run draws the same board.
//
// An item's turns, cost and changes include those of the items and phases inside it. Its cost is what its turns spent on
// every account that was tried, and is unknown if any turn's is. Side questions count for no item.
//
// Its changes are the net diff of a clone or a worktree, if all the work in that copy is the item's. Of two copies that
// change the same file, the later counts. Once it has changes, a further copy counts only if an agent edits it, so that
// what a check leaves behind does not. In any other folder they are the sum of its turns' diffs, which also hold what
// parallel turns changed there. Housekeeping commands do not bring the figure up to date.
//
// A resume begins with the earlier run's board. An item that the flow names again keeps its figures, and adds to them.
// One that is only replayed stays as it was, and so does one that is not named again, unless it never began.
// After a kill, open items show as stopped. Their cost is whole, and their time lacks five seconds at most.
package board

import "time"

// A State says how far an item has come.
type State string

// The states of an item.
const (
	Queued  State = "queued"
	Running State = "running"
	Waiting State = "waiting" // for a person's answer, or for a limit to lift
	Done    State = "done"
	Failed  State = "failed"
	Stopped State = "stopped" // the flow no longer needed it, or the run ended first
)

// An Item is one named piece of work.
type Item struct {
	// Name is unique in the run, and the same in every view and after a resume. It
	// is Title, after its parent's Name and " / " if it has a parent.
	Name   string `json:"name"`
	Title  string `json:"title"`
	Parent string `json:"parent,omitempty"`
	Phase  bool   `json:"phase,omitempty"` // a stage of its parent's work, which the board's count leaves out

	State  State  `json:"state"`
	Status string `json:"status,omitempty"` // the flow's own words, such as "reviewing", or why it failed
	Winner bool   `json:"winner,omitempty"` // the flow chose it over its siblings

	Began   time.Time `json:"began,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Seconds float64   `json:"seconds"` // without the time since Began of an item that has not ended

	// These include its children's, and what earlier runs of a chain of resumes did.
	Turns   int      `json:"turns"`
	Cost    *float64 `json:"cost"` // in US dollars; nil if unknown
	Files   int      `json:"files"`
	Added   int      `json:"added"`
	Removed int      `json:"removed"`
}

// A Count sums up the items that have no parent but a phase.
type Count struct {
	Total   int `json:"total"`
	Done    int `json:"done"`
	Failed  int `json:"failed"`
	Running int `json:"running"`
	// SecondsLeft is an estimate from the items that have ended. It is nil until one has, and once the run is over.
	SecondsLeft *float64 `json:"seconds_left"`
}

// A Board is a run's items, each after its parent and otherwise in the order in which they were named.
type Board struct {
	Count Count  `json:"count"`
	Items []Item `json:"items"`
	More  int    `json:"more,omitempty"` // how many items are left out
}
