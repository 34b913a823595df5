package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"syscall"

	"hmz.local/sdk/plugin/failure"
)

// An OpenFunc begins one conversation. It may start the CLI, or leave that to
// the first turn. ctx lasts as long as the session. One adapter process serves
// many sessions at once.
type OpenFunc func(ctx context.Context, host Host, spec Spec) (Session, error)

// A Session is one conversation with a CLI.
//
// It needs no clean-up and no recovery. When it closes, the host ends its
// processes. When they have all exited, the host opens a new session with
// Spec.Resume before the next turn. With [CanResume], the host may also close an
// idle session, so the CLI must have saved each turn by the time that it exits.
type Session interface {
	// Turn gives the agent one prompt and returns its last message. Turns of
	// one session never overlap. Errors should carry a failure.Kind. If the CLI
	// answers in place of its model, the error is failure.Unasked.
	//
	// When ctx ends, Turn tells the CLI to stop, waits until it has, and
	// returns an error. If that takes too long, the host ends the process.
	Turn(ctx context.Context, turn Turn) (Answer, error)
}

// A Steerer is a [Session] with the capability [CanSteer].
type Steerer interface {
	// Steer speaks into the running turn, and is called while Turn runs. The
	// turn does not end before the agent has had the words; the adapter emits
	// [Took] when it has. With no turn to join, Steer returns an error.
	Steer(ctx context.Context, text string) error
}

// A Resumer is a [Session] of a generic adapter, whose manifest cannot say what
// each of its CLIs can do. Unless it says so, the host leaves an idle CLI running.
type Resumer interface {
	// Resumable reports whether a new process could go on with the conversation.
	Resumable() bool
}

// A Turn is one prompt.
type Turn struct {
	Prompt string
	// Schema is a JSON schema for the answer, given only to adapters with
	// [CanSchema]. Its top level is an object. The host validates the answer.
	Schema json.RawMessage
}

// Goal returns what follows "/goal " at the start of the prompt. Only an adapter
// with [CanPursue] gets such a prompt. It hands the goal to the CLI's own feature,
// and the turn lasts until the CLI is through with it. No goal outlives its turn.
func (t Turn) Goal() (goal string, ok bool) {
	goal, ok = strings.CutPrefix(t.Prompt, "/goal ")
	return strings.TrimSpace(goal), ok
}

// CompactPrompt is the prompt that has a CLI with [CanCompact] compact its conversation.
const CompactPrompt = "/compact"

// Compaction reports whether the prompt is [CompactPrompt]. An adapter with [CanCompact] then has the
// CLI replace the conversation so far with a summary, and emits a [Notice] when that is done.
func (t Turn) Compaction() bool { return strings.TrimSpace(t.Prompt) == CompactPrompt }

// An Answer is how a turn ended well.
type Answer struct {
	Text string
	// Value is the structured answer, if the CLI gave one apart from Text.
	Value json.RawMessage
}

// A Host is hmz, as one session sees it. It is safe for concurrent use.
type Host interface {
	// Start runs the manifest's Program in Spec.Workdir.
	Start(ctx context.Context, command Command) (Process, error)
	// Identify reports the conversation's id, as soon as it is known.
	Identify(id string)
	// Emit reports something that the agent did during a turn.
	Emit(event Event)
	// Spend reports all that the running turn has used so far, as [AddUsage]
	// sums it up. A call replaces the one before, and the last one counts,
	// also for a turn that fails.
	Spend(usage ...Usage)
	// Quota reports the state of the account's subscription, each time that the CLI tells of it.
	Quota(quota Quota)
	// Ready asks whether the CLI may send its next request to the model. If the account
	// is at a limit, the host ends the turn and returns that limit.
	Ready(ctx context.Context) error
	// Ask puts the agent's question to a person. The answer is "" when nobody
	// is there.
	Ask(ctx context.Context, question Question) (string, error)
	// Hook tells the flow of a moment in Spec.Hooks, and waits for its verdict,
	// which may take long. With no answer to be had, the verdict is a block.
	Hook(ctx context.Context, hook Hook) Verdict
	// ReadLog returns the first file under Spec.Home that pattern matches, from
	// offset to its end. The file must be, or lie in, what the manifest's
	// Sessions name for the identified conversation. If there is none yet, the
	// failure's kind is failure.NotFound.
	ReadLog(ctx context.Context, pattern string, offset int64) ([]byte, error)
	// WriteScratch writes a file under a private folder that goes when the
	// session does, for configuration that the CLI reads. It returns the file's
	// absolute path, which ends in name.
	WriteScratch(ctx context.Context, name string, content []byte) (string, error)
}

// A Command is what follows the program's name, and what it needs in its
// environment. Prompts go through Process.Write, never in Args.
type Command struct {
	Args []string
	Env  map[string]string
	// Output, unless "", is a file of the conversation, named as for [Host.ReadLog],
	// that takes the standard output. It is replaced only if the CLI exits with 0.
	// So a CLI with one store for all conversations can export one for the epic.
	Output string
	// Shared are folders under Home that the tools may read although a [ToolFence] hides the
	// rest, such as that of this conversation's long results. The host makes them.
	Shared []string
}

// A Process is a running CLI. Read is its standard output and Write its
// standard input; each Write arrives whole and in order.
type Process interface {
	io.ReadWriter
	// CloseInput closes the standard input.
	CloseInput() error
	// Stop ends the process and everything that it started. It does not wait.
	Stop()
	// Wait discards output that nobody has read and says how the process ended.
	Wait() Exit
}

// A Question is what an agent asks of a person.
type Question struct {
	Text    string
	Options []string
}

// An Exit is how a process ended.
type Exit struct {
	Status int    // 128 plus the signal's number, if a signal ended it
	Stderr string // the end of its standard error
}

// Failure describes a CLI that ended before its turn did.
func (e Exit) Failure(program string) *failure.Error {
	const cannotRun, notFound, signalBase, lastSignal = 126, 127, 128, 64
	kind := failure.Classify(0, e.Stderr)
	how := fmt.Sprintf("exited with status %d", e.Status)
	switch signal := e.Status - signalBase; {
	case e.Status == cannotRun, e.Status == notFound:
		kind = failure.Missing
	case signal > 0 && signal <= lastSignal:
		kind, how = failure.Killed, fmt.Sprintf("died of signal %d (%s)", signal, syscall.Signal(signal))
	}
	if said := strings.TrimSpace(e.Stderr); said != "" {
		return failure.New(kind, "%s %s: %s", program, how, said)
	}
	return failure.New(kind, "%s %s before it answered", program, how)
}

// SchemaInWords returns a prompt that asks for an answer that fits schema, for
// when a CLI cannot hold the answer to it.
func SchemaInWords(prompt string, schema json.RawMessage) string {
	return fmt.Sprintf("%s\n\nYour last message must be one JSON value and nothing else. It must fit this JSON Schema:\n%s", prompt, schema)
}
