package effect

import "encoding/json"

// A Extras is what a flow gives an agent beside its prompts. It is no part of the
// record, so a resumed flow may have changed it.
type Extras struct {
	Moments []string // that the flow listens for while the CLI works
	Tools   []Tool
	Skills  Skills
}

// Listens reports whether the CLI may call the flow during a turn.
func (k Extras) Listens() bool { return len(k.Moments)+len(k.Tools) > 0 }

// A Tool is a function of the flow that an agent may call.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Skills are some of those that a flow's roles declare.
type Skills struct {
	Flow string // its Path
	Refs []string
}

// ToolCall is the [Hook.Moment] of a call of a [Tool].
const ToolCall = "tool"

// Listen answers the last hook of a session's running turn, and waits for the next.
type Listen struct {
	Session string  `json:"session"`
	Verdict Verdict `json:"-"`

	Result Hook `json:"-"`
}

// A Hook is a call from a CLI to the flow.
type Hook struct {
	// Ticket is never the same twice, so the answer to a call of an earlier run goes nowhere.
	Ticket string                     `json:"ticket"`
	Moment string                     `json:"moment"`
	Fields map[string]json.RawMessage `json:"fields"`
}

// A Verdict answers a [Hook].
type Verdict struct {
	Ticket string
	Block  bool    // of a tool call: it failed
	Text   *string // the reason, the answer or the tool's result
}

// Op implements [Effect].
func (*Listen) Op() string { return "hook" }
