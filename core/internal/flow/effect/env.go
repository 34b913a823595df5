package effect

import (
	"strings"

	"hmz.local/core/internal/config/grant"
)

// The ways to derive an environment.
const (
	Subdir   = "subdir"
	Worktree = "worktree"
	Clone    = "clone"
	Scratch  = "scratch"
	Instance = "instance"
)

// Derive makes an environment from another.
type Derive struct {
	Env  Env      `json:"env"`
	Kind string   `json:"kind"`
	Path string   `json:"path,omitempty"` // the folder of a subdir, or of a worktree if the flow chose one
	Ref  string   `json:"ref,omitempty"`  // what a worktree checks out
	Copy []string `json:"copy,omitempty"` // ignored files to copy into a worktree
	Bare bool     `json:"bare,omitempty"` // a worktree gets no ignored files besides Copy
	ID   string   `json:"id,omitempty"`   // the flow's own name for a clone or a scratch folder

	SparesRefs bool `json:"spares_refs,omitempty"` // agents in a worktree may change no shared ref

	Source      Env         `json:"source,omitempty"` // what an instance copies
	SourceGrant grant.Grant `json:"-"`                // fences the work in Source, as [Step.Grant] does in Env

	Result DeriveResult `json:"-"`
}

// Op implements [Effect].
func (e *Derive) Op() string { return e.Kind }

// DeriveResult is a new environment.
type DeriveResult struct {
	Env     Env   `json:"env"`
	Workdir Bytes `json:"workdir"`
	Root    Bytes `json:"root,omitempty"` // what [Remove] deletes: Workdir, or a folder above it
}

// Remove deletes a clone, a scratch folder, an instance or a worktree.
type Remove struct {
	Env Env `json:"env"`
	// Discard deletes the folder without first saving the work that exists only there.
	Discard bool `json:"-"`
}

// Op implements [Effect].
func (*Remove) Op() string { return "remove" }

// RemoveNamed deletes the clone or the scratch folder of Env that has an ID, if there is one. It saves the work that exists only there.
type RemoveNamed struct {
	Env  Env    `json:"env"`
	Kind string `json:"kind"` // [Clone] or [Scratch]
	ID   string `json:"id"`
}

// Op implements [Effect].
func (*RemoveNamed) Op() string { return "remove_named" }

// Snapshot saves HEAD, the index and the files under a git ref. Its Result is that ref.
type Snapshot struct {
	Env  Env    `json:"env"`
	Name string `json:"name,omitempty"`

	Result Bytes `json:"-"`
}

// Op implements [Effect].
func (*Snapshot) Op() string { return "snapshot" }

// Snapshots lists the refs of the snapshots, oldest first.
type Snapshots struct {
	Env Env `json:"env"`

	Result []Bytes `json:"-"`
}

// Op implements [Effect].
func (*Snapshots) Op() string { return "snapshots" }

// Rewind goes back to a snapshot, or to any other commit.
type Rewind struct {
	Env Env    `json:"env"`
	Ref string `json:"ref"`
}

// Op implements [Effect].
func (*Rewind) Op() string { return "rewind" }

// Diff gives an environment's changes as a patch.
type Diff struct {
	Env   Env    `json:"env"`
	Since string `json:"since,omitempty"` // a ref; "" is the state in which Env was derived, or HEAD if it was not

	Result Bytes `json:"-"`
}

// Op implements [Effect].
func (*Diff) Op() string { return "diff" }

// Apply merges Source's changes into Env's files. A conflict fails as
// failure.Conflict and changes nothing, unless Mark is set.
type Apply struct {
	Env    Env  `json:"env"`
	Source Env  `json:"source"`
	Mark   bool `json:"mark,omitempty"`

	SourceGrant grant.Grant `json:"-"` // fences the work in Source, as [Step.Grant] does in Env

	Result ApplyResult `json:"-"`
}

// Op implements [Effect].
func (*Apply) Op() string { return "apply" }

// ApplyResult lists the paths that an [Apply] changed, relative to the target's working directory.
type ApplyResult struct {
	Files     []Bytes `json:"files"`
	Conflicts []Bytes `json:"conflicts,omitempty"`
}

// Read reads a whole file under an environment's root.
type Read struct {
	Env  Env    `json:"env"`
	Path string `json:"path"`
	// Anywhere lets Path lie outside the root, wherever a command of the environment could read.
	Anywhere bool `json:"anywhere,omitempty"`

	Result Bytes `json:"-"`
}

// Op implements [Effect].
func (*Read) Op() string { return "read" }

// Write replaces a whole file under an environment's root, making its parents.
type Write struct {
	Env     Env    `json:"env"`
	Path    string `json:"path"`
	Content string `json:"content"`
	// Anywhere lets Path lie outside the root, wherever a command of the environment could write.
	Anywhere bool `json:"anywhere,omitempty"`
}

// Op implements [Effect].
func (*Write) Op() string { return "write" }

// Fingerprint hashes an environment's files that git does not ignore, so that a loop can tell if a round changed any.
type Fingerprint struct {
	Env Env `json:"env"`

	Result string `json:"-"`
}

// Op implements [Effect].
func (*Fingerprint) Op() string { return "fingerprint" }

// Patch edits a file in place. Its Result is false, and nothing is written, if the
// file does not fit the edits.
type Patch struct {
	In
	Path  string `json:"path"`
	Edits Edits  `json:"edits"`

	Result bool `json:"-"`
}

// Op implements [Effect].
func (*Patch) Op() string { return "patch" }

// Edits is a list of edits in the order of their offsets, none of which overlap.
type Edits []Edit

// An Edit replaces the bytes Old, at an offset, with New.
type Edit struct {
	At  int   `json:"at"`
	Old Bytes `json:"old"`
	New Bytes `json:"new"`
}

// Apply returns the edited content, and whether every edit found its old bytes.
func (edits Edits) Apply(content string) (string, bool) {
	var edited strings.Builder
	done := 0
	for _, edit := range edits {
		if edit.At < done || edit.At > len(content) || !strings.HasPrefix(content[edit.At:], string(edit.Old)) {
			return content, false
		}
		edited.WriteString(content[done:edit.At] + string(edit.New))
		done = edit.At + len(edit.Old)
	}
	return edited.String() + content[done:], true
}
