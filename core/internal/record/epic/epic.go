// Package epic writes, lists and reads the records of runs. docs/reference/files.md
// lists an epic's files, and the keys that scripts read.
//
// # The folder
//
// An epic is epics/<key>/<stamp>-<hex6>. The key is the workspace's resolved path with "-"
// for every character outside A-Za-z0-9; past 255 characters it is cut and ends in a digest.
// Two workspaces can share a key, so listings go by the path in epic.jsonl. Beside the
// records, the folder may have:
//
//	.held         locked while the run is live; a run with no ending and no lock is unfinished
//	.reserve      32 KiB that are freed for the ending, in case the disk is full
//	.imported     the workspace that lists an imported epic
//	undone        there while the run is undone
//	pushed-as     the name that "hmz epic pr --branch" gave the branch on the server
//	pull-request  the address of a pull request that was opened after the run's end
//	kept-tree     the tree that "hmz epic pr" last committed for a run with no branch
//	resumed/      hard links to the earlier journals that resume.jsonl has lines of
//	sealed/       what the mask covers in sessions/, encrypted
//
// The journal is synced at each effect, steps.jsonl and spend.jsonl never, and the rest when
// the run ends. On a full disk each record is cut back to its last whole line. An ending
// that still does not fit loses its value, and keeps 500 characters of its reason.
//
// # The records
//
// Each line of epic.jsonl is ASCII JSON with "event" and "at". Its other keys are those of
// [Began], [Opened], [BranchMove] or [Totals], or those in the manual. In a budget, a duration
// is ISO 8601, no limit is null, and an infinite cost is "Infinity". A call's record has the
// same events but "usage", and "under" in its first line names its caller's file.
//
// steps.jsonl has a [Step] a line, and none for a replayed effect. spend.jsonl has a [Booking]
// a line, which replaces the earlier ones with its id. Packages event, board and profile
// define events.jsonl, board.jsonl and profile.jsonl.
//
// When a resume adds to a conversation's file of 64 KiB or more, sessions/ has the folder
// NAME.hmz-pieces in its place. Each piece is named for its byte offset. The last is the
// epic's own and the others are hard links, so each epic has the whole conversation and the
// disk has it once. A file in sealed/ is a JSON list with an entry for each chunk that holds
// a secret: "at" and "bytes" place the chunk, and "seal" is the covered text, encrypted.
package epic

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// The files of an epic.
const (
	recordFile  = "epic.jsonl"
	eventsFile  = "events.jsonl"
	heldFile    = ".held"
	reserveFile = ".reserve"
)

// Began is what a run was asked to do.
type Began struct {
	Flow      string         `json:"flow"`          // as typed
	Ref       string         `json:"ref,omitempty"` // canonical
	Task      string         `json:"task"`
	Workspace string         `json:"workspace"` // as [paths.Workspace] gives it
	Resumable bool           `json:"resumable"`
	PickedUp  string         `json:"picked_up,omitempty"`  // the epic that this one resumes
	Folder    string         `json:"folder,omitempty"`     // the workspace's [paths.Identity]
	MovedFrom string         `json:"moved_from,omitempty"` // the workspace of PickedUp or else of Continues, if that was another
	Fenced    bool           `json:"fenced"`
	Allowed   []string       `json:"allowed,omitempty"` // the trusted commands
	Grant     any            `json:"grant,omitempty"`   // of the commands in the workspace
	Profile   bool           `json:"profile,omitempty"`
	Agents    []FilledRole   `json:"agents"`
	Params    map[string]any `json:"params"` // numbers are read back as [json.Number]
	Budget    budget.Limits  `json:"budget"`
	Version   string         `json:"version,omitempty"`   // of hmz
	Envs      []string       `json:"envs"`                // each as -e takes it
	Socket    string         `json:"socket,omitempty"`    // where the run answers while it lasts
	Branch    *Branch        `json:"branch,omitempty"`    // nil if the run worked in the workspace itself
	Continues string         `json:"continues,omitempty"` // the epic whose work this one goes on with
	Ticket    string         `json:"ticket,omitempty"`    // the password of that socket
	// PullRequest says that the run is to open one at its end.
	PullRequest bool `json:"pull_request,omitempty"`
	// Delegated says that another agent started the run, or the one that it goes on from, through `hmz mcp`.
	Delegated bool `json:"delegated,omitempty"`
	// Remote is where the run's work may be pushed. It is nil if the workspace had no remote.
	Remote *Remote `json:"remote,omitempty"`
	// Runner is nil for a flow in Starlark.
	Runner *Runner `json:"runner,omitempty"`
}

// A Runner records the program that ran a flow in another language than Starlark.
type Runner struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

// A Remote is a git remote as the first of a chain of runs found it.
type Remote struct {
	Name string `json:"name"`
	// Repository is HOST/PATH, which ssh and https have in common. It is "" if the remote was missing, or on no server.
	Repository string `json:"repository,omitempty"`
}

// A Branch is the git branch of a run that works in a copy of its workspace.
type Branch struct {
	Name    string `json:"name"`    // without refs/heads/; it lies in the workspace's repository
	Base    string `json:"base"`    // the branch that the user had checked out; "" if HEAD was detached
	Start   string `json:"start"`   // the commit that Name began at
	Workdir string `json:"workdir"` // the workspace's folder in the copy
	Root    string `json:"root"`    // the top of the copy
}

// A FilledRole records the agent that filled one role. Its keys are those of the Python humanize.
type FilledRole struct {
	Role           string `json:"agent"`
	CLI            string `json:"backend"`
	Model          string `json:"model"`
	Effort         string `json:"effort"`
	Account        string `json:"provider"` // "" is the CLI's own sign-in
	Grant          any    `json:"grant,omitempty"`
	Adapter        string `json:"adapter,omitempty"` // differs from CLI for an added CLI
	AdapterVersion string `json:"adapter_version,omitempty"`
	AdapterSHA256  string `json:"adapter_sha256,omitempty"` // if pinned
	CLIVersion     string `json:"cli_version,omitempty"`
}

// Opened is a conversation whose id the CLI has revealed.
type Opened struct {
	Role    string `json:"agent"`
	CLI     string `json:"backend"`
	Account string `json:"provider"` // "" is recorded as "local"
	Session string `json:"session"`
	Name    string `json:"name"`              // made from the above by [Writer.Opened]
	Where   string `json:"where"`             // sessions/<cli>, or an absolute path
	Home    string `json:"home,omitempty"`    // the CLI's home, which still has the files if the run was killed
	Parent  string `json:"parent,omitempty"`  // the session that it was forked from
	Harness string `json:"harness,omitempty"` // where the CLI ran, if the work was on another machine: an entry of the runtime's affinity
	Workdir string `json:"workdir,omitempty"` // the folder that it worked in
	In      *Call  `json:"-"`                 // the call that opened it
}

// Totals is what a whole run spent.
type Totals struct {
	Cost         *float64      `json:"cost"` // US dollars; nil when unknown
	OutputTokens int64         `json:"output_tokens"`
	Seconds      float64       `json:"seconds"`
	Shares       []event.Share `json:"shares,omitempty"`
}

type ending struct {
	How    event.How       `json:"how"`
	Reason string          `json:"reason"`
	Kind   failure.Kind    `json:"error,omitempty"`
	Value  json.RawMessage `json:"value"`
}

// A header begins every line of epic.jsonl.
type header struct {
	Event string `json:"event"`
	At    string `json:"at"`
}

func newHeader(name string, at time.Time) header {
	return header{name, at.UTC().Format("2006-01-02T15:04:05.000Z")}
}

// NewName returns a fresh name for a run that begins at now. Names sort by
// that time.
func NewName(now time.Time) string {
	return now.UTC().Format("20060102T150405.000Z") + "-" + randomSuffix()
}

func randomSuffix() string {
	var random [3]byte
	_, _ = rand.Read(random[:]) // it never fails
	return fmt.Sprintf("%x", random)
}

func root() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "epics"), err
}

// encodeLines returns one line of ASCII for each record.
func encodeLines(records ...any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, record := range records {
		if err := encoder.Encode(record); err != nil {
			return nil, err
		}
	}
	const hex = "0123456789abcdef"
	out := make([]byte, 0, text.Len())
	var units [2]uint16
	for _, r := range text.String() {
		if r < utf8.RuneSelf {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, u := range utf16.AppendRune(units[:0], r) {
			out = append(out, '\\', 'u', hex[u>>12], hex[u>>8&15], hex[u>>4&15], hex[u&15])
		}
	}
	return out, nil
}
