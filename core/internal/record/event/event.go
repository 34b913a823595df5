// Package event defines the one stream that a run produces and that every
// front end, and the epic, reads.
package event

import (
	"encoding/json"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// A Kind says what an event's text is.
type Kind string

// Kinds of a turn, from Begins to Ends. `hmz exec --json` prints these.
const (
	Begins       Kind = "begins"        // the prompt
	Text         Kind = "text"          // a whole message of the agent's
	Reasoning    Kind = "reasoning"     // a whole block of thinking
	Tool         Kind = "tool"          // name, space, arguments
	Subagent     Kind = "subagent"      // name, space, job
	SubagentEnds Kind = "subagent-ends" // name, space, job
	Asks         Kind = "asks"          // a question for a person
	Took         Kind = "took"          // steered words that reached the agent
	Notice       Kind = "notice"        // hmz waits, tries again, or cuts the turn off
	Result       Kind = "result"        // the answer
	Failed       Kind = "failed"        // why there is none
	Ends         Kind = "ends"          // empty
)

// Kinds of the run itself.
const (
	Note     Kind = "note"     // hmz's own word to the user, such as "this run is unfenced"
	Printed  Kind = "printed"  // the flow's print()
	Runs     Kind = "runs"     // a command that the flow starts
	Ran      Kind = "ran"      // the end of its output, or the part that tells why it failed
	Answered Kind = "answered" // a person's reply
	Said     Kind = "said"     // a person's words for an agent, which may have to wait
	Ended    Kind = "ended"    // always the last event; see [Ending]
)

// Kinds that tell of an item of work, or of a phase. A resume has none for what it only replays.
const (
	ItemBegins Kind = "item-begins" // empty
	ItemEnds   Kind = "item-ends"   // the flow's last word on it, or why it failed
)

// Work is what the board has on an item as it begins or ends.
type Work struct {
	State   string   `json:"state"`
	Phase   bool     `json:"phase,omitempty"`
	Cost    *float64 `json:"cost,omitempty"`    // in US dollars; nil if unknown
	Changes string   `json:"changes,omitempty"` // such as "3 files +10 -2"
	Count   string   `json:"count,omitempty"`   // of the whole board, such as "7 of 20, about 4m left"; may be ""
}

// An Event is one thing that happened in a run.
type Event struct {
	At   time.Time
	Kind Kind
	Text string

	// These say whose turn it is. They are empty on the run's own events.
	Agent   string // the role
	CLI     string
	Model   string // as configured; "" is the CLI's default
	Account string // "" is the CLI's own sign-in
	Session string // the CLI's id, "" until known
	Whose   string // a sub-agent's id

	// Step numbers the turn or command within the run, from 1, so that a
	// reader can tell overlapping ones apart.
	Step int
	// Item is the name of the item of work that the event is part of, or "". See package board.
	Item string
	// Housekeeping marks a command that only keeps the flow's books. Views show it only among the details.
	Housekeeping bool

	Usage   *Usage       // on Result and Failed: of this turn alone
	Failure failure.Kind // on Failed, and on a Notice of a limit
	Seconds float64      // on Ends, Ran and ItemEnds: how long it took; on a Notice of a wait: how long it is to last
	Status  int          // on Ran: the exit status
	Ending  *Ending      // on Ended
	Work    *Work        // on ItemBegins and ItemEnds

	Question string   // on Asks and Answered: the question's id; "" if the run did not wait for an answer
	Options  []string // on Asks
	By       string   // on Said and Answered: the front end, as name@kind
}

// Alerts reports whether a person who is elsewhere would want to know: the run
// has ended, waits for an answer, or has met a limit.
func (e *Event) Alerts() bool {
	limited := e.Failure == failure.Throttled || e.Failure == failure.Spent
	return e.Kind == Ended || e.Kind == Asks && e.Question != "" || limited
}

// Usage is what one turn, or a whole run, consumed.
type Usage struct {
	Input      int64 `json:"input"` // without the cached tokens
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read,omitempty"`
	CacheWrite int64 `json:"cache_write,omitempty"`
	Reasoning  int64 `json:"reasoning,omitempty"` // the part of Output that was thinking

	// Tokens holds the sum of input, output and cached tokens for each model.
	Tokens map[string]int64 `json:"tokens,omitempty"`
	// Cost is in US dollars. It is nil when unknown, which is never zero.
	Cost *float64 `json:"cost"`
	// Shares divides all of it by account and model.
	Shares []Share `json:"shares,omitempty"`
}

// How says in what way a run ended.
type How string

// The ways in which a run ends.
const (
	HowDone    How = "done"
	HowFailed  How = "failed"
	HowStopped How = "stopped" // by a signal, a person or the budget
	// HowRefused marks a run that never began, and so has no epic.
	HowRefused How = "refused"
)

// An Ending closes a run. The Ended event's Usage is the whole run's.
type Ending struct {
	How    How             `json:"how"`
	Reason string          `json:"reason"`          // one line for a person; "" when done
	Kind   failure.Kind    `json:"error,omitempty"` // failure.Budget, failure.Stopped, …
	Trace  string          `json:"trace,omitempty"` // the flow's stack, with files and lines
	Value  json.RawMessage `json:"value"`           // what the flow returned, or gave to fail()
	// TrueValue is Value before it was masked, or nil if it holds no secret. It is never recorded or shown.
	TrueValue json.RawMessage `json:"-"`
	// Success is true for a flow that returned, and for an endless one that
	// its budget stopped, unless it had said that its work was unfinished.
	Success bool `json:"success"`
	// Halted is true for a flow that halt() ended, so that a resume goes on.
	Halted bool `json:"halted,omitempty"`
	// Branch names the run's own branch, and PullRequest is the address of the one that it opened or updated. Each may be "".
	Branch      string `json:"branch,omitempty"`
	PullRequest string `json:"pull_request,omitempty"`
}

// Returned gives the flow's value with no mask, for the program that started the run.
func (e *Ending) Returned() json.RawMessage {
	if e.TrueValue != nil {
		return e.TrueValue
	}
	return e.Value
}

// A Sink takes a run's events in order, one batch at a time and never from two
// goroutines at once. It must not keep the slice. An error stops the run.
type Sink interface {
	Write(batch []Event) error
}

// SinkFunc makes a [Sink] of a function.
type SinkFunc func(batch []Event) error

// Write calls f.
func (f SinkFunc) Write(batch []Event) error { return f(batch) }
