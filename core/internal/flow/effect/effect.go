// Package effect is the boundary between a flow and the host. Whatever a flow
// does beyond computing is an [Effect]: plain data that an [Executor] carries out.
// So a flow can be checked, recorded, replayed or tested by swapping its [Queue].
//
// The JSON form of each Result is stored in journals, whose golden tests pin it.
package effect

import (
	"encoding/json"
	"errors"
	"unicode/utf8"

	"hmz.local/sdk/plugin/failure"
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

// Subject returns the prompt, command, path or question of an effect that has one.
// It is neither masked nor cut.
func Subject(e Effect) string {
	switch e := e.(type) {
	case *Turn:
		return e.Session.Role + ": " + e.Prompt
	case *Exec:
		return e.Command()
	case *Read:
		return e.Path
	case *Glob:
		return e.Pattern
	case *Exists:
		return e.Path
	case *Write:
		return e.Path
	case *Halt:
		return e.Message
	case *Ask:
		return e.Text
	case Forge:
		return e.subject()
	}
	return ""
}

// EnvOf returns the environment whose files an effect works on.
func EnvOf(e Effect) (env Env, ok bool) {
	switch e := e.(type) {
	case *Exec:
		return e.Env, true
	case *Read:
		return e.Env, true
	case *Write:
		return e.Env, true
	case *Glob:
		return e.Env, true
	case *Exists:
		return e.Env, true
	case *Fingerprint:
		return e.Env, true
	case *Derive:
		return e.Env, true
	case *RemoveNamed:
		return e.Env, true
	case *Snapshot:
		return e.Env, true
	case *Snapshots:
		return e.Env, true
	case *Rewind:
		return e.Env, true
	case *Diff:
		return e.Env, true
	case *Apply:
		return e.Env, true
	case Landing:
		return e.where(), true
	}
	return "", false
}

// SourceOf returns the second environment that an effect takes files from, and the grant that it claims there.
func SourceOf(e Effect) (from From, ok bool) {
	switch e := e.(type) {
	case *Derive:
		return From{e.Source, e.SourceGrant}, e.Kind == Instance || e.Source != ""
	case *Apply:
		return From{e.Source, e.SourceGrant}, true
	case interface{ from() From }:
		return e.from(), true
	}
	return From{}, false
}

// HasResult reports whether an effect that ended with err has filled in its
// Result. A command that timed out has its output so far, and a flow that failed has what came with its error.
func HasResult(e Effect, err error) bool {
	_, isExec := e.(*Exec)
	_, isOutcome := e.(*Outcome)
	return err == nil || isOutcome || isExec && failure.KindOf(err) == failure.Timeout
}

// Bytes is text that comes back from JSON unchanged even if it is not UTF-8.
type Bytes string

type binary struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON writes a string if the text is UTF-8, and otherwise an object with its base64.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(b)) {
		return json.Marshal(string(b))
	}
	return json.Marshal(binary{[]byte(b)})
}

// UnmarshalJSON reads either form.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(b))
	}
	var decoded binary
	err := json.Unmarshal(data, &decoded)
	*b = Bytes(decoded.Base64)
	return err
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks err as one that ends the run, so that no attempt() swallows it:
// a stop, the run's own budget, or a record that cannot be written.
func Fatal(err error) error { return fatalError{err} }

// IsFatal reports whether [Fatal] marked err or an error that it wraps.
func IsFatal(err error) bool {
	_, ok := errors.AsType[fatalError](err)
	return ok
}

type callError struct {
	error
	call string
}

func (e callError) Unwrap() error { return e.error }

// EndCall marks err as one that ends a call, as its own budget does. No
// attempt() inside the call swallows it, but the caller's may.
func EndCall(call string, err error) error { return callError{err, call} }

// EndedCall returns the call that [EndCall] marked err with, or "".
func EndedCall(err error) string {
	marked, _ := errors.AsType[callError](err)
	return marked.call
}
