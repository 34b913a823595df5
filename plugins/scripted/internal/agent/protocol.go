package agent

import "hmz.local/sdk/plugin"

// A Message is one line of JSON, to or from the CLI.
type Message struct {
	Type Type   `json:"type"`
	Text string `json:"text,omitempty"`

	Kind   string   `json:"kind,omitempty"`   // of Failed
	Input  int64    `json:"input,omitempty"`  // of Done and Failed
	Tokens int64    `json:"tokens,omitempty"` // of Done and Failed
	Cost   *float64 `json:"cost,omitempty"`   // of Done and Failed

	Hook *plugin.Hook `json:"hook,omitempty"` // of Raised

	Time int64  `json:"time,omitempty"` // in the log: Unix microseconds
	Call int    `json:"call,omitempty"` // of Called and Returned: the number in the turn
	Tool string `json:"tool,omitempty"` // of Called
}

// A Type says what a [Message] means.
type Type string

// What the CLI reads.
const (
	Prompt    Type = "prompt"    // begins a turn
	Steer     Type = "steer"     // adds to the turn; always answered by Took
	Interrupt Type = "interrupt" // fails the turn, if one is running
	Answer    Type = "answer"    // replies to Asked, or to Raised: with words to block, or none
)

// What the CLI writes. Its first message is Ready or Failed.
const (
	Ready  Type = "ready" // Text is the conversation's id
	Said   Type = "said"
	Used   Type = "used" // Text is a tool's name and its argument
	Asked  Type = "asked"
	Raised Type = "raised"
	Took   Type = "took"
	Done   Type = "done"   // ends a turn; Text is the answer
	Failed Type = "failed" // ends a turn
)

// What only the log has, beside Prompt, Steer, Said, Done and Failed.
const (
	Forked   Type = "forked"   // what comes before was copied
	Called   Type = "called"   // Text is the tool's input
	Returned Type = "returned" // has a Kind if the tool failed
)
