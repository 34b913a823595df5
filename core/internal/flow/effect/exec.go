package effect

import (
	"strings"
	"time"

	"hmz.local/core/internal/record/excerpt"
)

// Exec runs a command. Exactly one of Script and Argv is set. A status other
// than 0 is a result, not an error.
type Exec struct {
	Env     Env               `json:"env"`
	Script  string            `json:"script,omitempty"`
	Argv    []string          `json:"argv,omitempty"`
	Vars    map[string]string `json:"vars,omitempty"`
	Timeout time.Duration     `json:"timeout,omitempty"` // 0 is none
	Trusted string            `json:"trusted,omitempty"` // the name of a trusted command, which runs outside the fence
	Verify  *Verify           `json:"verify,omitempty"`  // if set, the command runs in a fresh folder instead of Env

	Result ExecResult `json:"-"`
}

// Op implements [Effect].
func (*Exec) Op() string { return "exec" }

// Verify says which files go into the fresh folder in which a check runs.
type Verify struct {
	Artifacts []string `json:"artifacts,omitempty"` // patterns for the files to copy from the environment
	// Files are paths in the flow's folder, or the values of private params.
	Files []string          `json:"files,omitempty"`
	Texts map[string]string `json:"texts,omitempty"` // the contents of more files, by path
	Flow  string            `json:"-"`               // the path of the flow's file
}

// Command returns the script, or the words of the command.
func (e *Exec) Command() string { return e.Script + strings.Join(e.Argv, " ") }

// StatusCut is the status of a command that was ended before it could give one.
const StatusCut = -1

// promptBudget is as much of a command's output as belongs in a prompt.
var promptBudget = excerpt.Budget{Lines: 200, Bytes: 8000}

// ExecResult is how a command ended.
type ExecResult struct {
	Status int   `json:"status"`
	Stdout Bytes `json:"stdout"`
	Stderr Bytes `json:"stderr"`
	// Seconds is how long the command took. It is nil in a journal from before that was recorded.
	Seconds *float64 `json:"seconds,omitempty"`

	// These are set only for a command that failed. They are recorded rather than
	// worked out again, because they go into prompts, which a replay must repeat.
	Picked   Bytes `json:"picked,omitempty"`   // the part of the output that tells why
	Headline Bytes `json:"headline,omitempty"` // the one line that best tells why
	Fence    Bytes `json:"fence,omitempty"`    // what the fence withheld from the command, and how to grant it
}

// NewExecResult returns the result of a command. If the command failed, it also picks the output that tells why.
func NewExecResult(status int, stdout, stderr, fence string) ExecResult {
	result := ExecResult{Status: status, Stdout: Bytes(stdout), Stderr: Bytes(stderr), Fence: Bytes(fence)}
	if status != 0 {
		output := result.Output()
		result.Picked = Bytes(excerpt.Pick(output, promptBudget))
		result.Headline = Bytes(excerpt.Headline(output))
	}
	return result
}

// Output returns both streams as one text.
func (r ExecResult) Output() string {
	if r.Stdout == "" || r.Stderr == "" || strings.HasSuffix(string(r.Stdout), "\n") {
		return string(r.Stdout + r.Stderr)
	}
	return string(r.Stdout + "\n" + r.Stderr)
}

// Excerpt returns the part of the output to show an agent. If no part was picked, as after a success or in an older journal, it is
// the end of each stream.
func (r ExecResult) Excerpt() string {
	if r.Picked == "" {
		half := promptBudget.Bytes / 2
		return string(r.Stdout[max(0, len(r.Stdout)-half):] + r.Stderr[max(0, len(r.Stderr)-half):])
	}
	if r.Fence == "" {
		return string(r.Picked)
	}
	return strings.TrimRight(string(r.Picked), "\n") + "\n\n" + string(r.Fence) + "\n"
}

// Cause returns the line of output to quote in an error: the headline if there is one, else the last line.
func (r ExecResult) Cause() string {
	if r.Headline != "" {
		return string(r.Headline)
	}
	said := strings.TrimSpace(string(r.Stderr))
	if said == "" {
		said = strings.TrimSpace(string(r.Stdout))
	}
	return said[strings.LastIndexByte(said, '\n')+1:]
}
