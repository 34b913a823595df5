// Package failure is the one vocabulary of errors that adapters, events and
// flows share. A flow reads a [Kind] as error.kind.
package failure

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// A Kind says what went wrong, in a word that callers may branch on. Later
// releases may add kinds; treat an unknown one as [Failed].
type Kind string

// Kinds that end a turn. Adapters report these.
const (
	Refused     Kind = "refused"     // the credential is missing, bad or expired
	Throttled   Kind = "throttled"   // a rate limit, or an overloaded model
	Spent       Kind = "spent"       // the account's quota or balance is used up
	Unlisted    Kind = "unlisted"    // the account may not use this model
	Retired     Kind = "retired"     // no such model
	Overflow    Kind = "overflow"    // the conversation outgrew the model's context
	Contended   Kind = "contended"   // another process holds the CLI's store or sign-in
	Sandboxed   Kind = "sandboxed"   // a sandbox could not be set up
	Killed      Kind = "killed"      // the CLI died of a signal or ran out of memory
	Dropped     Kind = "dropped"     // the connection to the model broke
	Missing     Kind = "missing"     // the program cannot be started
	Lost        Kind = "lost"        // the conversation cannot be resumed
	Timeout     Kind = "timeout"     // a deadline or the watchdog ran out
	Interrupted Kind = "interrupted" // the host ended the turn
	Unsupported Kind = "unsupported" // the CLI cannot do what was asked
	Denied      Kind = "denied"      // the model never got the prompt; or a path or an operation is outside what was granted
	Failed      Kind = "failed"      // anything else, and a flow's own fail()
)

// Kinds that only the host raises.
const (
	Adapter  Kind = "adapter"   // the adapter crashed or broke the protocol
	Schema   Kind = "schema"    // no answer fitted the schema
	Budget   Kind = "budget"    // a budget is spent
	Stopped  Kind = "stopped"   // a person or a signal stopped the run
	Away     Kind = "away"      // a question needs a person and there is none
	Command  Kind = "command"   // a checked command exited with a status other than 0
	NotFound Kind = "not_found" // no such file
	Conflict Kind = "conflict"  // two environments' changes cannot be merged
	Limit    Kind = "limit"     // an input is past one of the stated limits
	Script   Kind = "script"    // a mistake in the flow's own code
	Storage  Kind = "storage"   // the run's record cannot be written
)

// An Error is a failure with a kind.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// ResetAt is when a limit lifts, if the CLI said.
	ResetAt time.Time `json:"reset_at,omitzero"`
	// Family, unless "", is a word in the name of each model that a limit holds for, such as "opus".
	Family string `json:"family,omitempty"`
	// Status is the HTTP status with which the model's server caused the failure, or 0.
	Status int `json:"status,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// New returns an [Error] with a formatted message.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// TurnInterrupted is the failure of a turn that cli has stopped because the host told it to.
func TurnInterrupted(cli string) error { return New(Interrupted, "%s's turn was interrupted", cli) }

// From returns err as an [Error] that keeps err's whole message. Its kind is
// that of the first Error in the chain, else [Failed]. It returns nil for nil.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	flat := Error{Kind: Failed}
	if inner, ok := errors.AsType[*Error](err); ok {
		flat = *inner
	}
	flat.Message = err.Error()
	return &flat
}

// KindOf returns the kind that [From] would give err, or "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	return From(err).Kind
}

// maxSaid is how many bytes of a CLI's words [Unasked] quotes.
const maxSaid = 2000

// Unasked is the failure of a turn that a CLI ended as if all were well,
// although it never asked its model. said is what the CLI gave as the answer.
//
// The kind is [Denied], which hmz neither retries nor takes to a fallback: the
// CLI would do the same again, and another CLI would go round the user's hook.
func Unasked(cli, said string) *Error {
	said = strings.TrimSpace(said)
	if len(said) > maxSaid {
		// Cut between words, so that the host can still recognise and mask a secret.
		end := strings.LastIndexFunc(said[:maxSaid], unicode.IsSpace)
		said = said[:end+1] + "…"
	}
	words := "said nothing"
	if said != "" {
		words = fmt.Sprintf("said: “%s”", said)
	}
	return New(Denied, "%[1]s ended the turn without asking its model, and %[2]s; "+
		"if one of %[1]s's hooks blocked the prompt, change the prompt or the hook; "+
		"if %[1]s took the prompt for one of its commands, put a word before the slash", cli, words)
}
