package effect

import "encoding/json"

// The effects in this file serve flows that run freely in a process of their own. A [Queue] carries
// out a [Wait] and an [Outcome] itself, so they never reach an [Executor].

// Wait ends when Ready gives a value or is closed, or when it is interrupted. The end of the run does not
// end it. It is never journaled, so in a resumed run it ends only once the replay is over.
type Wait struct {
	Ready <-chan struct{} `json:"-"`
	// Thinking, unless nil, reports whether the process has no request open. A virtual clock should then wait for it.
	Thinking func() bool `json:"-"`
}

// Op implements [Effect].
func (*Wait) Op() string { return "wait" }

// Outcome stands in the journal for a whole call of a flow whose own steps are not replayed. It ends when
// Ready is closed, even if it has been interrupted. By then that flow has set Result and Err.
type Outcome struct {
	Flow  string          `json:"flow"`
	Ready <-chan struct{} `json:"-"`
	Err   error           `json:"-"`

	Result OutcomeResult `json:"-"`
}

// Op implements [Effect].
func (*Outcome) Op() string { return "outcome" }

// OutcomeResult is what a flow returned, or what came with its error.
type OutcomeResult struct {
	Value json.RawMessage `json:"value,omitempty"`
	Trace string          `json:"trace,omitempty"`
	// Unfinished is the reason that the flow last gave to unfinished().
	Unfinished string `json:"unfinished,omitempty"`
}

// Deadline waits until the time of the step's call, or of one around it, is up, or until their budget has been refusing
// steps for 30 seconds. Once no turn runs in the call, it fails with the error of that budget.
// Like [Listen] it is no work, so it is neither shown nor logged.
type Deadline struct{}

// Op implements [Effect].
func (*Deadline) Op() string { return "deadline" }
