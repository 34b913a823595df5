package effect

import (
	"strings"
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/event"
)

// Enter begins a call of another flow. Every step of that call has the ID of this step as its Call.
type Enter struct {
	Flow   string        `json:"flow"` // the canonical ref
	Task   string        `json:"task"`
	Budget budget.Limits `json:"budget,omitzero"`
}

// Op implements [Effect].
func (*Enter) Op() string { return "call" }

// Leave ends the call that its step is in, and closes the sessions that the call left open.
type Leave struct {
	How    event.How `json:"how"`
	Reason string    `json:"-"`
}

// Op implements [Effect].
func (*Leave) Op() string { return "return" }

// Halt fails, and so ends its flow. When the run is resumed, the journal makes it succeed. The message is not in the digest, so an
// author may reword it before resuming.
type Halt struct {
	Message string `json:"-"`
}

// Op implements [Effect].
func (*Halt) Op() string { return "halt" }

// Now reads the clock.
type Now struct {
	Result time.Time `json:"-"`
}

// Op implements [Effect].
func (*Now) Op() string { return "now" }

// UsageQuery reads what the step's call, or the run, has spent so far.
type UsageQuery struct {
	Result UsageResult `json:"-"`
}

// Op implements [Effect].
func (*UsageQuery) Op() string { return "usage" }

// UsageResult has the usage of the turns that have finished, and the time that has passed.
type UsageResult struct {
	Usage   event.Usage `json:"usage"`
	Seconds float64     `json:"seconds"`
}

// LiveUsage reads what has been spent so far, running turns included.
type LiveUsage struct {
	// Sessions are those whose turns count. Without any, the turns of the step's call do.
	Sessions []string `json:"sessions,omitempty"`

	Result LiveUsageResult `json:"-"`
}

// Op implements [Effect].
func (*LiveUsage) Op() string { return "live_usage" }

// LiveUsageResult is a usage, and the time that it took.
type LiveUsageResult struct {
	Usage       event.Usage `json:"usage"`
	Seconds     float64     `json:"seconds"`      // that have passed in the step's call
	TurnSeconds float64     `json:"turn_seconds"` // the sum of the turns that this epic has run
}

// Away reads whether a question would find nobody there.
type Away struct {
	Result bool `json:"-"`
}

// Op implements [Effect].
func (*Away) Op() string { return "away" }

// Ask puts one question to a person. It fails as failure.Timeout when nobody
// answers in time.
type Ask struct {
	Text    string        `json:"text"`
	Options []string      `json:"options,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"` // 0 is none
	// Complaint is the start of Text that says why the last reply was not taken, if the question is asked again.
	Complaint string `json:"-"`

	Result AskResult `json:"-"`
}

// Shown returns the text for a person. The question comes first, since a list or a notification may show only the start.
func (a *Ask) Shown() string {
	if a.Complaint == "" {
		return a.Text
	}
	return strings.TrimSpace(strings.TrimPrefix(a.Text, a.Complaint) + "\n\n" + a.Complaint)
}

// Op implements [Effect].
func (*Ask) Op() string { return "ask" }

// AskResult is a person's reply, or their absence.
type AskResult struct {
	Text string `json:"text"`
	Away bool   `json:"away,omitempty"`
}

// Sleep waits.
type Sleep struct {
	For time.Duration `json:"for"`
}

// Op implements [Effect].
func (*Sleep) Op() string { return "sleep" }

// Print shows a line of the flow's to the user.
type Print struct {
	Text string `json:"text"`
}

// Op implements [Effect].
func (*Print) Op() string { return "print" }
