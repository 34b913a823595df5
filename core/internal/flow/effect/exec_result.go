package effect

import (
	"strings"

	"hmz.local/core/internal/record/excerpt"
	"hmz.local/sdk/plugin/failure"
)

// StatusCut is the status of a command that was ended before it could give one.
const StatusCut = -1

// promptBudget is as much of a command's output as belongs in a prompt.
var promptBudget = excerpt.Budget{Lines: 200, Bytes: 8000}

// ExecResult is how a command ended.
type ExecResult struct {
	Status int   `json:"status"`
	Stdout Bytes `json:"stdout"`
	Stderr Bytes `json:"stderr"`

	// These are set only for a command that failed. They are recorded rather than
	// worked out again, because they go into prompts, which a replay must repeat.
	Picked   Bytes `json:"picked,omitempty"`   // the telling part of the output
	Headline Bytes `json:"headline,omitempty"` // its most telling line
	Fence    Bytes `json:"fence,omitempty"`    // what the fence withheld, and what lifts that
}

// NewExecResult returns the result of a command, with its telling part if it failed.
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

// Excerpt returns what to show an agent of the result. Where no part was picked,
// as after a success or in an older journal, that is the end of each stream.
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

// Cause returns the line to quote in an error. Where none was picked, that is the last.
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

// HasResult reports whether an effect that ended with err has filled in its
// Result. A command that timed out has its output so far.
func HasResult(e Effect, err error) bool {
	_, isExec := e.(*Exec)
	return err == nil || isExec && failure.KindOf(err) == failure.Timeout
}
