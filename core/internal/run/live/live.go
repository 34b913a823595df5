// Package live lets any number of front ends watch and direct a run. Each run
// answers on a socket of its own, and its events are read from its epic, so no
// reader can slow it.
package live

import (
	"context"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// A Run is one epic as a front end has it, live or over. It is safe for concurrent use.
type Run interface {
	// Summary describes the epic as it was when the front end attached.
	Summary() epic.Summary
	// Before returns at most limit events that end at or before offset, oldest first.
	// [End] stands for the present end. Its cost does not depend on the run's length.
	Before(offset int64, limit int) ([]Record, error)
	// Follow calls each with the events from offset on, and with the status whenever
	// that changes, first at once. It returns after the run's last event, when the
	// run's process has gone, or when ctx ends. While nothing happens it does nothing.
	Follow(ctx context.Context, offset int64, each func(Update) error) error

	// Say speaks to a working agent, or keeps the words for its next turn. to is
	// "" for the only one, a role, a [Session.Key], or an item on the board.
	Say(ctx context.Context, to, text string) error
	// Answer answers an open question; "" is the oldest. Only the first answer counts.
	Answer(ctx context.Context, question, text string) error
	// Stop interrupts the turns and lets the flow unwind. With force it does not wait for that.
	Stop(ctx context.Context, force bool) error
	// SetAway has every question, the open ones too, find nobody there.
	SetAway(ctx context.Context, away bool) error
	// SetClaim keeps the questions for this front end, until it leaves.
	SetClaim(ctx context.Context, claimed bool) error
	// Aside answers a side question, read-only and unseen by the flow: by a fork of the
	// session that to names where its CLI can fork, and otherwise from a summary.
	Aside(ctx context.Context, to, question string) (string, error)

	// Close leaves. The run goes on.
	Close() error
}

// End is the offset of the end of a run's events.
const End = -1

// A Record is an event, and where it lies in the epic.
type Record struct {
	event.Event
	Offset, Next int64
}

// An Update has new events, a new status, or both.
type Update struct {
	Records []Record
	Status  *Status
}

// A Status is what a run is doing now. Of one that is over, it has the State and the totals.
type Status struct {
	State string `json:"state"` // as [epic.Summary], or [Stopping]
	// StartsAt is when the flow will start, while the run waits for that.
	StartsAt time.Time `json:"starts_at,omitzero"`

	Budget  budget.Limits `json:"budget"`
	Usage   event.Usage   `json:"usage"`   // of this run and those that it resumes
	Seconds float64       `json:"seconds"` // counted against the budget, as of At
	Ticking bool          `json:"ticking"` // Seconds is still growing
	At      time.Time     `json:"at"`

	Board     board.Board `json:"board"`
	Sessions  []Session   `json:"sessions"`
	Branches  []Branch    `json:"branches"`
	Questions []Question  `json:"questions"`
	Resting   []Rest      `json:"resting"`
	Quotas    []Quota     `json:"quotas"`
	QuotaUsed float64     `json:"quota_used"` // the share of weekly windows, as a quota budget counts it

	Away    bool     `json:"away"`
	Claim   string   `json:"claim"`   // the front end that has the questions, or ""
	Clients []string `json:"clients"` // each as name@kind, with #2 and so on after a clash
}

// MaxItems is the most items that a [Status] has on its board. [board.Read] can give them all.
const MaxItems = 200

// Stopping is the state of a run that has been told to stop.
const Stopping = "stopping"

// A Session is an open conversation.
type Session struct {
	Key     string    `json:"key"`            // role/N
	Item    string    `json:"item,omitempty"` // the item of work that its latest turn is part of
	Role    string    `json:"role"`
	CLI     string    `json:"cli"`
	Model   string    `json:"model"`
	Account string    `json:"account"`
	ID      string    `json:"id"`             // the CLI's, as in its events
	Since   time.Time `json:"since,omitzero"` // when its turn began; zero between turns
	Waiting []string  `json:"waiting"`        // words that have not reached it yet
}

// A Branch is an effect that the flow waits for.
type Branch struct {
	ID           string    `json:"id"` // the branch's path, such as 0.2
	Item         string    `json:"item,omitempty"`
	Housekeeping bool      `json:"housekeeping,omitempty"`
	Call         string    `json:"call"` // the called flow that it is in, or ""
	Op           string    `json:"op"`
	About        string    `json:"about"`
	Since        time.Time `json:"since"`
}

// A Question waits for a person.
type Question struct {
	ID      string   `json:"id"`
	Role    string   `json:"role"` // "" is the flow's own
	Item    string   `json:"item,omitempty"`
	Text    string   `json:"text"`
	Options []string `json:"options"`
}

// A Rest says that one of the run's accounts has met a limit, and is not used until it lifts.
type Rest struct {
	Account string    `json:"account"` // cli@name
	Until   time.Time `json:"until"`
	Why     string    `json:"why"` // such as "it has met a limit"
}

// A Quota is what is known of the subscription of one of the run's accounts.
type Quota struct {
	Account string `json:"account"` // cli@name
	quota.Reading
}
