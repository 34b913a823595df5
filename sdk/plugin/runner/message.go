package runner

import "encoding/json"

// The types of a [Message]. A running flow uses the API of docs/reference/flow-api.md from afar: it
// asks hmz to call a function or a method by name, and gets what a Starlark flow would.
const (
	// Run, from hmz, starts the flow Name of the file Path. Args[0] is its ctx. The runner answers with [Return].
	Run = "run"
	// Invoke, from hmz, calls the runner's Function with Args and Kwargs. The runner answers with [Return].
	Invoke = "invoke"
	// Return, from the runner, ends the [Run] or [Invoke] of that ID with a Value or an Error.
	// hmz then interrupts whatever requests are still open in it.
	Return = "return"

	// Request, from the runner, calls the method Name of Object, or the global function Name, with Args and Kwargs.
	// In is the [Run] or [Invoke] that it is part of. Any number may be open at once, and each gets one [Result].
	Request = "request"
	// Result, from hmz, ends the [Request] of that ID with a Value or an Error.
	Result = "result"
	// Cancel, from the runner, interrupts the [Request] of that ID, which still gets a [Result].
	Cancel = "cancel"

	// Stop, from hmz, says that the [Run] or [Invoke] of that ID must end, because of Error. A [Restart]
	// runner then has 30 seconds, in which it may still use environments and state, but take no turn.
	// hmz ignores what it then returns.
	Stop = "stop"
	// Idle, from a [Replay] runner, ends its response to each of hmz's messages. It then sends nothing until the next one.
	Idle = "idle"
	// Release, from the runner, says that it has no more use for Object. It gets no answer.
	// A session is closed once it is not in a turn.
	Release = "release"
)

// A Message is one line of JSON between hmz and a runner. Each side numbers its own calls, from 1.
type Message struct {
	Type string `json:"type"`
	ID   int64  `json:"id,omitempty"`
	In   int64  `json:"in,omitempty"`

	Path     string `json:"path,omitempty"`
	Name     string `json:"name,omitempty"`
	Where    string `json:"where,omitempty"` // the file and line of a request
	Key      string `json:"key,omitempty"`   // tells a request from equal ones, which a resume may make in another order
	Work     int64  `json:"work,omitempty"`  // the item on the run's board that a request is part of, by the number given to add_work
	Object   int64  `json:"object,omitempty"`
	Function int64  `json:"function,omitempty"`

	Args   []json.RawMessage          `json:"args,omitempty"`
	Kwargs map[string]json.RawMessage `json:"kwargs,omitempty"`
	Value  json.RawMessage            `json:"value,omitempty"`
	Error  *Error                     `json:"error,omitempty"`
}

// MaxMessage is the length of the longest line, in bytes.
const MaxMessage = 64 << 20

// An Error is a failure on either side.
type Error struct {
	Kind    string          `json:"kind"` // one of the kinds in docs/reference/flows.md
	Message string          `json:"message"`
	Trace   string          `json:"trace,omitempty"` // the stack in the flow's own language
	Value   json.RawMessage `json:"value,omitempty"` // as an attempt's, such as a command's output so far
	// Fatal says that the run, or the call, is over: a Starlark flow could not catch this error.
	// hmz ignores a runner's own claim of that.
	Fatal bool `json:"fatal,omitempty"`
	// Limit is the key of the budget that is spent, such as "cost", and Own whether that budget is the request's own.
	Limit string `json:"limit,omitempty"`
	Own   bool   `json:"own,omitempty"`
	// Ref numbers an error of hmz's. A runner that lets one escape returns its Ref, so that hmz knows it again.
	Ref int64 `json:"ref,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// A Tagged is a value that JSON has no form for. It may stand anywhere in Args, Kwargs and Value.
type Tagged struct {
	Tag string `json:"$hmz"` // "object", "function", "bytes" or "dict"
	// ID numbers an "object" of hmz's, which has methods, or a "function" of the runner's.
	ID   int64  `json:"id,omitempty"`
	Type string `json:"type,omitempty"` // of an object, such as "session"; only hmz sends it
	// Fields are an object's attributes besides its methods, or the entries of a "dict" that has a key "$hmz" itself.
	// hmz sends an object that has no methods, such as a turn's result, as a plain JSON object.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	Base64 []byte                     `json:"base64,omitempty"` // "bytes": a text that is not UTF-8
}
