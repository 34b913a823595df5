package effect

import (
	"time"

	"hmz.local/core/internal/config/grant"
)

// A Landing is one of the effects by which work gets from a copy onto a git branch; docs/reference/landing.md describes them. Their paths
// are relative to the environment's working directory.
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
	SourceGrant grant.Grant `json:"-"` // fences the work in Source, as [Step.Grant] does in Env
}

func (f From) from() From { return f }

// Branch records which git branch is checked out, and locks it so that no other run lands commits from this checkout.
type Branch struct {
	In

	Result BranchResult `json:"-"`
}

// Op implements [Effect].
func (*Branch) Op() string { return "branch" }

// BranchResult is a branch as it was when the flow asked.
type BranchResult struct {
	Ref      Bytes   `json:"ref"`
	Start    string  `json:"start"`
	Epic     string  `json:"epic"`               // the epic that the run's commits name
	Subjects []Bytes `json:"subjects,omitempty"` // the subject lines of the latest commits, newest first
	Dirty    bool    `json:"dirty,omitempty"`
	Hooked   bool    `json:"hooked,omitempty"` // the repository has a pre-commit hook
	Hooks    Bytes   `json:"hooks,omitempty"`  // the folder of the git hooks
	Signs    bool    `json:"signs,omitempty"`
	Ignored  []Bytes `json:"ignored,omitempty"` // git-ignored paths, relative to the top of the repository
}

// Tip reads the commit that a branch is at now.
type Tip struct {
	In
	Ref Bytes `json:"ref"`

	Result TipResult `json:"-"`
}

// Op implements [Effect].
func (*Tip) Op() string { return "tip" }

// TipResult is where a branch is.
type TipResult struct {
	Commit     string `json:"commit"`
	CheckedOut bool   `json:"checked_out,omitempty"` // in the effect's own environment
}

// Head reads which branch is checked out. Its Result is the name, or "" for none.
type Head struct {
	In

	Result Bytes `json:"-"`
}

// Op implements [Effect].
func (*Head) Op() string { return "head" }

// CommitAll commits what is uncommitted in a clone, and empties its stash. Its Result says whether there was any.
type CommitAll struct {
	In
	Message string `json:"message"`

	Result bool `json:"-"`
}

// Op implements [Effect].
func (*CommitAll) Op() string { return "commit_all" }

// Commit makes a commit of the work in Source, which is a worktree. The commit is on no branch.
type Commit struct {
	In
	From
	Base    string        `json:"base"`
	Message string        `json:"message"`
	Hooks   bool          `json:"hooks,omitempty"`
	Timeout time.Duration `json:"-"` // for the git hooks; 0 is none
	Ignored []Bytes       `json:"-"` // as [BranchResult.Ignored]

	Result CommitResult `json:"-"`
}

// Op implements [Effect].
func (*Commit) Op() string { return "commit" }

// CommitResult is the new commit, or why it was refused. It has neither if there was nothing to commit.
type CommitResult struct {
	Commit  string `json:"commit,omitempty"`
	Refusal Bytes  `json:"refusal,omitempty"`
	Hook    string `json:"hook,omitempty"` // the git hook that refused, if one did
}

// Land moves a branch on to a commit, if it is still at that commit's parent.
type Land struct {
	In
	Ref    Bytes    `json:"ref"`
	Commit string   `json:"commit"`
	Spare  []string `json:"spare,omitempty"` // files where a conflict leaves the user's version

	Result LandResult `json:"-"`
}

// Op implements [Effect].
func (*Land) Op() string { return "land" }

// LandResult is the commit that landed. It has none if the branch had moved.
type LandResult struct {
	Commit string `json:"commit,omitempty"`
}

// Keep makes a branch at a commit. With Drop it instead deletes that branch, if the branch is still at the commit.
type Keep struct {
	In
	Name   string `json:"name"`
	Commit string `json:"commit"`
	Drop   bool   `json:"drop,omitempty"`
}

// Op implements [Effect].
func (e *Keep) Op() string {
	if e.Drop {
		return "drop"
	}
	return "keep"
}

// Pick writes a commit's changes into a new worktree. Its Result is the paths that conflict.
type Pick struct {
	In
	Commit string `json:"commit"`
	// Onto, unless it is "", is a commit to which the worktree that Commit was made of moves first.
	Onto string `json:"onto,omitempty"`

	Result []Bytes `json:"-"`
}

// Op implements [Effect].
func (*Pick) Op() string { return "pick" }

// Baseline sets the state that a copy's changes are counted from: its present files, or with To an earlier Result.
type Baseline struct {
	In
	To string `json:"to,omitempty"`

	Result string `json:"-"`
}

// Op implements [Effect].
func (*Baseline) Op() string { return "baseline" }

// Changes lists the paths that a [Diff] would show.
type Changes struct {
	In
	Since string `json:"since,omitempty"`

	Result []Change `json:"-"`
}

// Op implements [Effect].
func (*Changes) Op() string { return "changes" }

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

// Op implements [Effect].
func (*Restore) Op() string { return "restore" }

// Ignored classifies the git-ignored files of a copy by comparing them with Source, its original.
type Ignored struct {
	In
	From

	Result IgnoredResult `json:"-"`
}

// Op implements [Effect].
func (*Ignored) Op() string { return "ignored" }

// IgnoredResult lists a copy's git-ignored files by kind. Caches are left out.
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
func (*Borrow) Op() string { return "borrow" }
