package effect

import "hmz.local/core/internal/config/grant"

// The ways to derive an environment.
const (
	Subdir   = "subdir"
	Worktree = "worktree"
	Clone    = "clone"
	Scratch  = "scratch"
	Instance = "instance"
)

// EnvOf returns the environment whose files an effect works on.
func EnvOf(e Effect) (env Env, ok bool) {
	switch e := e.(type) {
	case *Exec:
		return e.Env, true
	case *Read:
		return e.Env, true
	case *Write:
		return e.Env, true
	case *Fingerprint:
		return e.Env, true
	case *Derive:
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

// Derive makes an environment from another.
type Derive struct {
	Env  Env      `json:"env"`
	Kind string   `json:"kind"`
	Path string   `json:"path,omitempty"` // of a subdir; of a worktree, if the flow chose it
	Ref  string   `json:"ref,omitempty"`  // what a worktree checks out
	Copy []string `json:"copy,omitempty"` // the files that a worktree takes along
	Bare bool     `json:"bare,omitempty"` // a worktree takes no other ignored file
	ID   string   `json:"id,omitempty"`   // of a clone or scratch, if the flow chose it

	SparesRefs bool `json:"spares_refs,omitempty"` // agents in a worktree may change no shared ref

	Source      Env         `json:"source,omitempty"` // what an instance copies
	SourceGrant grant.Grant `json:"-"`                // as [Step.Grant]

	Result DeriveResult `json:"-"`
}

// DeriveResult is a new environment.
type DeriveResult struct {
	Env     Env   `json:"env"`
	Workdir Bytes `json:"workdir"`
	Root    Bytes `json:"root,omitempty"` // what [Remove] deletes: Workdir, or a folder above it
}

// Remove deletes a clone, a scratch folder, an instance or a worktree.
type Remove struct {
	Env Env `json:"env"`
	// Discard saves nothing of what only that folder has. It is no part of what a replay compares.
	Discard bool `json:"-"`
}

// Snapshot keeps HEAD, the index and the files at a ref, which is its Result.
type Snapshot struct {
	Env  Env    `json:"env"`
	Name string `json:"name,omitempty"`

	Result Bytes `json:"-"`
}

// Snapshots lists the refs of the snapshots, oldest first.
type Snapshots struct {
	Env Env `json:"env"`

	Result []Bytes `json:"-"`
}

// Rewind goes back to a snapshot, or to any other commit.
type Rewind struct {
	Env Env    `json:"env"`
	Ref string `json:"ref"`
}

// Diff gives an environment's changes as a patch.
type Diff struct {
	Env   Env    `json:"env"`
	Since string `json:"since,omitempty"` // "" is when it was derived, else HEAD

	Result Bytes `json:"-"`
}

// Apply merges Source's changes into Env's files. A conflict fails as
// failure.Conflict and changes nothing, unless Mark is set.
type Apply struct {
	Env    Env  `json:"env"`
	Source Env  `json:"source"`
	Mark   bool `json:"mark,omitempty"`

	SourceGrant grant.Grant `json:"-"` // as [Step.Grant]

	Result ApplyResult `json:"-"`
}

// ApplyResult names paths from the target's working directory.
type ApplyResult struct {
	Files     []Bytes `json:"files"`
	Conflicts []Bytes `json:"conflicts,omitempty"`
}

// Op implements [Effect].
func (e *Derive) Op() string { return e.Kind }

// Op implements [Effect].
func (*Remove) Op() string { return "remove" }

// Op implements [Effect].
func (*Snapshot) Op() string { return "snapshot" }

// Op implements [Effect].
func (*Snapshots) Op() string { return "snapshots" }

// Op implements [Effect].
func (*Rewind) Op() string { return "rewind" }

// Op implements [Effect].
func (*Diff) Op() string { return "diff" }

// Op implements [Effect].
func (*Apply) Op() string { return "apply" }
