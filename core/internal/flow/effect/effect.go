// Package effect is the seam between a flow and the world. Whatever a flow
// does beyond computing is an [Effect]: plain data that a [Executor] carries out.
// So a flow can be recorded, replayed or tested by swapping its [Queue].
package effect

import (
	"encoding/json"
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/event"
)

// An Effect is a pointer to one of this package's request types.
type Effect interface {
	// Op names the effect in messages and records, so it never changes.
	Op() string
}

// An Env names a working directory. The flow never sees more of it than this.
type Env string

// Workspace is the directory that the run started in.
const Workspace Env = "workspace"

// A Session names a conversation. The world opens each at its first turn.
type Session struct {
	ID     string `json:"id"`
	Role   string `json:"role"` // of the run's own flow, whatever a callee names it
	Env    Env    `json:"env"`
	Parent string `json:"parent,omitempty"` // the session that it is a fork of
}

// Turn gives an agent one prompt and waits for its answer.
type Turn struct {
	Session Session         `json:"session"`
	Prompt  string          `json:"prompt"`
	Schema  json.RawMessage `json:"schema,omitempty"`
	Budget  budget.Limits   `json:"budget,omitzero"`
	// Last closes the session after this turn, however the turn ends.
	Last bool   `json:"last,omitempty"`
	Kit  Extras `json:"-"`

	Result TurnResult `json:"-"`
}

// TurnResult is an agent's answer.
type TurnResult struct {
	Text    string          `json:"text"`
	Value   json.RawMessage `json:"value,omitempty"` // set with a schema, and valid by it
	Usage   event.Usage     `json:"usage"`
	Seconds float64         `json:"seconds,omitempty"` // counted against its budget
	Quota   float64         `json:"quota,omitempty"`   // likewise
}

// Close ends a session and its CLI.
type Close struct {
	Session string `json:"session"`
}

// Steer speaks into a session's running turn.
type Steer struct {
	Session string `json:"session"`
	Text    string `json:"text"`
}

// Exec runs a command. Exactly one of Script and Argv is set. A status other
// than 0 is a result, not an error.
type Exec struct {
	Env     Env               `json:"env"`
	Script  string            `json:"script,omitempty"`
	Argv    []string          `json:"argv,omitempty"`
	Vars    map[string]string `json:"vars,omitempty"`
	Timeout time.Duration     `json:"timeout,omitempty"` // 0 is none
	Trusted string            `json:"trusted,omitempty"` // its name, if it runs outside the fence
	Verify  *Verify           `json:"verify,omitempty"`  // nil runs it in the environment itself

	Result ExecResult `json:"-"`
}

// Verify says what is in the fresh place of a check.
type Verify struct {
	Artifacts []string `json:"artifacts,omitempty"` // of the environment
	// Files are paths in the flow's folder, or the values of private params.
	Files []string          `json:"files,omitempty"`
	Texts map[string]string `json:"texts,omitempty"` // by path
	Flow  string            `json:"-"`               // its Path
}

// Read reads a whole file under an environment's root.
type Read struct {
	Env  Env    `json:"env"`
	Path string `json:"path"`

	Result Bytes `json:"-"`
}

// Write replaces a whole file under an environment's root, making its parents.
type Write struct {
	Env     Env    `json:"env"`
	Path    string `json:"path"`
	Content string `json:"content"`
}

// Fingerprint sums up an environment's files, less what git ignores, so that a
// loop can tell whether a round changed anything.
type Fingerprint struct {
	Env Env `json:"env"`

	Result string `json:"-"`
}

// Ask puts one question to a person. It fails as failure.Timeout when nobody
// answers in time.
type Ask struct {
	Text    string        `json:"text"`
	Options []string      `json:"options,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"` // 0 is none

	Result AskResult `json:"-"`
}

// AskResult is a person's reply, or their absence.
type AskResult struct {
	Text string `json:"text"`
	Away bool   `json:"away,omitempty"`
}

// Sleep waits.
type Sleep struct {
	For time.Duration `json:"for"`
}

// Print shows a line of the flow's to the user.
type Print struct {
	Text string `json:"text"`
}

// Op implements [Effect].
func (*Turn) Op() string { return "turn" }

// Op implements [Effect].
func (*Steer) Op() string { return "steer" }

// Op implements [Effect].
func (*Close) Op() string { return "close" }

// Op implements [Effect].
func (*Exec) Op() string { return "exec" }

// Op implements [Effect].
func (*Read) Op() string { return "read" }

// Op implements [Effect].
func (*Write) Op() string { return "write" }

// Op implements [Effect].
func (*Fingerprint) Op() string { return "fingerprint" }

// Op implements [Effect].
func (*Ask) Op() string { return "ask" }

// Op implements [Effect].
func (*Sleep) Op() string { return "sleep" }

// Op implements [Effect].
func (*Print) Op() string { return "print" }
