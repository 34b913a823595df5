package effect

import (
	"time"

	"hmz.local/core/internal/config/grant"
)

// A Landing is one of the effects by which work gets from a copy onto a branch.
// docs/landing.md describes them. Their paths are from the environment's workdir.
type Landing interface {
	Effect
	where() Env
}

// In names the environment of a [Landing].
type In struct {
	Env Env `json:"env"`
}

func (in In) where() Env { return in.Env }

// From names a second environment, which a [Landing] takes something from.
type From struct {
	Source      Env         `json:"source"`
	SourceGrant grant.Grant `json:"-"` // as [Step.Grant]
}

func (f From) from() From { return f }

// Branch notes the branch that is checked out, and keeps other runs from landing commits from there.
type Branch struct {
	In

	Result BranchResult `json:"-"`
}

// BranchResult is a branch as it was when the flow asked.
type BranchResult struct {
	Ref      Bytes   `json:"ref"`
	Start    string  `json:"start"`
	Epic     string  `json:"epic"`               // the one that its commits name
	Subjects []Bytes `json:"subjects,omitempty"` // of the latest commits, newest first
	Dirty    bool    `json:"dirty,omitempty"`
	Hooked   bool    `json:"hooked,omitempty"` // it has a pre-commit hook
	Hooks    Bytes   `json:"hooks,omitempty"`  // their folder
	Signs    bool    `json:"signs,omitempty"`
	Ignored  []Bytes `json:"ignored,omitempty"` // from the top of the repository
}

// Tip looks at where a branch is now.
type Tip struct {
	In
	Ref Bytes `json:"ref"`

	Result TipResult `json:"-"`
}

// TipResult is where a branch is.
type TipResult struct {
	Commit     string `json:"commit"`
	CheckedOut bool   `json:"checked_out,omitempty"` // in the effect's own environment
}

// Head looks at which branch is checked out. Its Result is the name, or "" for none.
type Head struct {
	In

	Result Bytes `json:"-"`
}

// CommitAll commits what is uncommitted in a clone, and empties its stash. Its Result says whether there was any.
type CommitAll struct {
	In
	Message string `json:"message"`

	Result bool `json:"-"`
}

// Commit makes a commit, on no branch, of the work in Source, which is a worktree.
type Commit struct {
	In
	From
	Base    string        `json:"base"`
	Message string        `json:"message"`
	Hooks   bool          `json:"hooks,omitempty"`
	Timeout time.Duration `json:"-"` // of the hooks; 0 is none
	Ignored []Bytes       `json:"-"` // as [BranchResult.Ignored]

	Result CommitResult `json:"-"`
}

// CommitResult has neither a commit nor a refusal if there is no work.
type CommitResult struct {
	Commit  string `json:"commit,omitempty"`
	Refusal Bytes  `json:"refusal,omitempty"`
	Hook    string `json:"hook,omitempty"` // the one that refused, if any
}

// Land moves a branch on to a commit, if it is still at that commit's parent.
type Land struct {
	In
	Ref    Bytes    `json:"ref"`
	Commit string   `json:"commit"`
	Spare  []string `json:"spare,omitempty"` // files where a conflict leaves the user's version

	Result LandResult `json:"-"`
}

// LandResult has no commit if the branch had moved.
type LandResult struct {
	Commit string `json:"commit,omitempty"`
}

// Keep makes a branch at a commit. With Drop it deletes that branch, if it is still there.
type Keep struct {
	In
	Name   string `json:"name"`
	Commit string `json:"commit"`
	Drop   bool   `json:"drop,omitempty"`
}

// Pick writes a commit's changes into a new worktree. Its Result is the paths that conflict.
type Pick struct {
	In
	Commit string `json:"commit"`

	Result []Bytes `json:"-"`
}

// Baseline sets what a copy's changes are counted from: its files as they are, or an earlier Result.
type Baseline struct {
	In
	To string `json:"to,omitempty"`

	Result string `json:"-"`
}

// Changes lists the paths that a [Diff] would show.
type Changes struct {
	In
	Since string `json:"since,omitempty"`

	Result []Change `json:"-"`
}

// A Change is one path, and whether it was "added", "modified" or "deleted".
type Change struct {
	Path Bytes  `json:"path"`
	How  string `json:"how"`
}

// Restore takes paths of a copy back to its baseline.
type Restore struct {
	In
	Paths []string `json:"paths"`
}

// Ignored sorts the files of a copy that git ignores. Source is its original.
type Ignored struct {
	In
	From

	Result IgnoredResult `json:"-"`
}

// IgnoredResult leaves out caches.
type IgnoredResult struct {
	New          []Bytes `json:"new,omitempty"`
	Modified     []Bytes `json:"modified,omitempty"`
	Dependencies []Bytes `json:"dependencies,omitempty"`
}

// Borrow replaces paths of a copy with those of Source, ignored or not.
type Borrow struct {
	In
	From
	Paths []string `json:"paths"`
}

// Op implements [Effect].
func (*Branch) Op() string { return "branch" }

// Op implements [Effect].
func (*Tip) Op() string { return "tip" }

// Op implements [Effect].
func (*Head) Op() string { return "head" }

// Op implements [Effect].
func (*CommitAll) Op() string { return "commit_all" }

// Op implements [Effect].
func (*Commit) Op() string { return "commit" }

// Op implements [Effect].
func (*Land) Op() string { return "land" }

// Op implements [Effect].
func (e *Keep) Op() string {
	if e.Drop {
		return "drop"
	}
	return "keep"
}

// Op implements [Effect].
func (*Pick) Op() string { return "pick" }

// Op implements [Effect].
func (*Baseline) Op() string { return "baseline" }

// Op implements [Effect].
func (*Changes) Op() string { return "changes" }

// Op implements [Effect].
func (*Restore) Op() string { return "restore" }

// Op implements [Effect].
func (*Ignored) Op() string { return "ignored" }

// Op implements [Effect].
func (*Borrow) Op() string { return "borrow" }
