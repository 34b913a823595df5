package effect

import (
	"encoding/json"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/event"
)

// A Session names a conversation. The executor opens it at its first turn.
type Session struct {
	ID     string `json:"id"`
	Role   string `json:"role"` // as the run's own flow names it, even in a called flow
	Env    Env    `json:"env"`
	Parent string `json:"parent,omitempty"` // the session that it is a fork of
	// Moved says that the session stands in for Parent. If its CLI cannot fork, it goes on from a transcript.
	Moved bool `json:"moved,omitempty"`
	Wish  Wish `json:"wish,omitzero"`
}

// A Wish is the model and the effort that a flow would like a session to have. Either may be "". It is not
// in the journal, since a resume may change a role's agent too.
type Wish struct {
	Model  string `json:"model,omitempty"`
	Effort string `json:"effort,omitempty"`
}

// Turn gives an agent one prompt and waits for its answer.
type Turn struct {
	Session Session         `json:"session"`
	Prompt  string          `json:"prompt"`
	Schema  json.RawMessage `json:"schema,omitempty"`
	Budget  budget.Limits   `json:"budget,omitzero"`
	// Last closes the session after this turn, however the turn ends.
	Last       bool       `json:"last,omitempty"`
	Extensions Extensions `json:"-"`

	Result TurnResult `json:"-"`
}

// Op implements [Effect].
func (*Turn) Op() string { return "turn" }

// TurnResult is an agent's answer.
type TurnResult struct {
	Text    string          `json:"text"`
	Value   json.RawMessage `json:"value,omitempty"` // set only if the turn had a schema, which it fits
	Usage   event.Usage     `json:"usage"`
	Seconds float64         `json:"seconds,omitempty"` // the time that counted against the turn's budget
	Quota   float64         `json:"quota,omitempty"`   // the share of a subscription that counted against it
}

// Close ends a session and its CLI.
type Close struct {
	Session string `json:"session"`
}

// Op implements [Effect].
func (*Close) Op() string { return "close" }

// Steer sends a message to an agent in the middle of its turn.
type Steer struct {
	Session string `json:"session"`
	Text    string `json:"text"`
	Cut     bool   `json:"cut,omitempty"` // the agent is interrupted first, and the turn goes on with Text
}

// Op implements [Effect].
func (*Steer) Op() string { return "steer" }

// Extensions are what a flow gives an agent besides its prompts. They are not in the journal, so a resumed flow may change them.
type Extensions struct {
	Moments []string // the moments during a turn at which the flow has a hook
	Tools   []Tool
	Skills  Skills
}

// Listens reports whether the CLI may call the flow during a turn.
func (k Extensions) Listens() bool { return len(k.Moments)+len(k.Tools) > 0 }

// A Tool is a function of the flow that an agent may call.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Skills names the skills for one turn, from among those that a flow's roles declare.
type Skills struct {
	Flow string // the path of the flow's file
	Refs []string
}

// ToolCall is the [Hook.Moment] of a call of a [Tool].
const ToolCall = "tool"

// Listen answers the previous hook call of a session's running turn, and waits for the next one.
type Listen struct {
	Session string  `json:"session"`
	Verdict Verdict `json:"-"`

	Result Hook `json:"-"`
}

// Op implements [Effect].
func (*Listen) Op() string { return "hook" }

// A Hook is a call from a CLI to the flow.
type Hook struct {
	// Ticket is unique across runs, so a replayed answer is never taken for the answer to a new call.
	Ticket string                     `json:"ticket"`
	Moment string                     `json:"moment"`
	Fields map[string]json.RawMessage `json:"fields"`
}

// A Verdict answers a [Hook].
type Verdict struct {
	Ticket string
	Block  bool    // the hook refuses, or the tool failed
	Text   *string // the reason, the answer or the tool's result
}

// Quota reads what is known of the subscriptions that a role may spend.
type Quota struct {
	Role string `json:"role"`

	Result []Headroom `json:"-"`
}

// Op implements [Effect].
func (*Quota) Op() string { return "quota" }

// A Headroom is what is left of the subscription of a role's agent, or of one of its fallbacks.
type Headroom struct {
	Account  string         `json:"account"` // cli@name
	Model    string         `json:"model"`
	Headroom float64        `json:"headroom"` // the share that is left of the fullest window
	Windows  []quota.Window `json:"windows"`
	Age      float64        `json:"age"` // in seconds
}
