package effect

import (
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/event"
)

// Enter begins a call of another flow. The steps of that call name this one.
type Enter struct {
	Flow   string        `json:"flow"` // the canonical ref
	Task   string        `json:"task"`
	Budget budget.Limits `json:"budget,omitzero"`
}

// Leave ends the step's call, and the sessions that it left open.
type Leave struct {
	How    event.How `json:"how"`
	Reason string    `json:"-"`
}

// Halt always fails, and so ends its flow. Only a resume makes it succeed. Its
// message is no part of what it asks, so that it may be reworded.
type Halt struct {
	Message string `json:"-"`
}

// Now reads the clock.
type Now struct {
	Result time.Time `json:"-"`
}

// UsageQuery reads what the step's call, or the run, has spent so far.
type UsageQuery struct {
	Result UsageResult `json:"-"`
}

// UsageResult counts finished turns, and all the time.
type UsageResult struct {
	Usage   event.Usage `json:"usage"`
	Seconds float64     `json:"seconds"`
}

// Op implements [Effect].
func (*Enter) Op() string { return "call" }

// Op implements [Effect].
func (*Leave) Op() string { return "return" }

// Op implements [Effect].
func (*Halt) Op() string { return "halt" }

// Op implements [Effect].
func (*Now) Op() string { return "now" }

// Op implements [Effect].
func (*UsageQuery) Op() string { return "usage" }
