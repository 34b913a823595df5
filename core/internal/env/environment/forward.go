package environment

import (
	"context"
	"io"
	"path"
	"sync"
	"time"
)

// Moved holds the functions that were methods of Environment, and now lie in packages that
// import this one. Package env fills it in. go fix cannot inline these: each method's comment gives its edit.
var Moved struct {
	Apply           func(ctx context.Context, e *Environment, source *Environment, mark bool, memo Memo) (Applied, error)
	Branch          func(ctx context.Context, e *Environment) (Branch, error)
	Tip             func(ctx context.Context, e *Environment, ref string) (string, bool, error)
	Head            func(ctx context.Context, e *Environment) (string, error)
	Keep            func(ctx context.Context, e *Environment, name string, commit string) error
	Drop            func(ctx context.Context, e *Environment, name string, commit string) error
	BranchesUnder   func(ctx context.Context, e *Environment, folder string) ([]string, error)
	Commit          func(ctx context.Context, e *Environment, worktree *Environment, draft Draft) (Committed, error)
	Land            func(ctx context.Context, e *Environment, request Landing, memo Memo) (string, error)
	Pick            func(ctx context.Context, e *Environment, commit string) ([]string, error)
	Signing         func(ctx context.Context, e *Environment) (Signing, error)
	TrySigning      func(ctx context.Context, e *Environment) error
	Baseline        func(ctx context.Context, e *Environment, to string) (string, error)
	Restore         func(ctx context.Context, e *Environment, paths []string) error
	Clone           func(ctx context.Context, e *Environment, root string) (*Environment, error)
	Scratch         func(ctx context.Context, e *Environment, root string) (*Environment, error)
	Hold            func(ctx context.Context, e *Environment, root string) (io.Closer, error)
	Empty           func(ctx context.Context, e *Environment, root string) error
	Destroy         func(ctx context.Context, e *Environment, root string) error
	SetAside        func(ctx context.Context, e *Environment, root string, label string) (string, error)
	CommitAll       func(ctx context.Context, e *Environment, message string) (bool, error)
	Borrow          func(ctx context.Context, e *Environment, source *Environment, paths []string) error
	Instance        func(ctx context.Context, e *Environment, source *Environment, id string, keep []string) (*Environment, string, error)
	Worktree        func(ctx context.Context, e *Environment, spec Worktree, memo Memo) (*Environment, string, error)
	RemoveWorktree  func(ctx context.Context, e *Environment, root string) error
	RepairWorktrees func(ctx context.Context, e *Environment, roots []string) error
	Diff            func(ctx context.Context, e *Environment, since string) (string, error)
	Changes         func(ctx context.Context, e *Environment, since string) ([]Change, error)
	Fingerprint     func(ctx context.Context, e *Environment) (string, error)
	Track           func(ctx context.Context, e *Environment) (*Tracker, error)
	Snapshot        func(ctx context.Context, e *Environment, name string) (string, error)
	Snapshots       func(ctx context.Context, e *Environment) ([]string, error)
	Rewind          func(ctx context.Context, e *Environment, ref string, memo Memo, tell func(string)) error
	Ignored         func(ctx context.Context, e *Environment, original *Environment) (Ignored, error)
	Salvage         func(ctx context.Context, e *Environment, origin *Environment, into string) error
	Verify          func(ctx context.Context, e *Environment, trial Trial) (Output, error)
	Shows           func(ctx context.Context, e *Environment, name string, isFolder bool) bool
	NewHolds        func() MovedHolds
}

// Apply has become landing.Apply(ctx, e, source, mark, memo).
func (e *Environment) Apply(ctx context.Context, source *Environment, mark bool, memo Memo) (Applied, error) {
	return Moved.Apply(ctx, e, source, mark, memo)
}

// Branch has become landing.Begin(ctx, e).
func (e *Environment) Branch(ctx context.Context) (Branch, error) {
	return Moved.Branch(ctx, e)
}

// Tip has become landing.Tip(ctx, e, ref).
func (e *Environment) Tip(ctx context.Context, ref string) (string, bool, error) {
	return Moved.Tip(ctx, e, ref)
}

// Head has become landing.Head(ctx, e).
func (e *Environment) Head(ctx context.Context) (string, error) {
	return Moved.Head(ctx, e)
}

// Keep has become landing.Keep(ctx, e, name, commit).
func (e *Environment) Keep(ctx context.Context, name string, commit string) error {
	return Moved.Keep(ctx, e, name, commit)
}

// Drop has become landing.Drop(ctx, e, name, commit).
func (e *Environment) Drop(ctx context.Context, name string, commit string) error {
	return Moved.Drop(ctx, e, name, commit)
}

// BranchesUnder has become landing.BranchesUnder(ctx, e, folder).
func (e *Environment) BranchesUnder(ctx context.Context, folder string) ([]string, error) {
	return Moved.BranchesUnder(ctx, e, folder)
}

// Commit has become landing.Commit(ctx, e, worktree, draft).
func (e *Environment) Commit(ctx context.Context, worktree *Environment, draft Draft) (Committed, error) {
	return Moved.Commit(ctx, e, worktree, draft)
}

// Land has become landing.Land(ctx, e, request, memo).
func (e *Environment) Land(ctx context.Context, request Landing, memo Memo) (string, error) {
	return Moved.Land(ctx, e, request, memo)
}

// Pick has become landing.Pick(ctx, e, commit).
func (e *Environment) Pick(ctx context.Context, commit string) ([]string, error) {
	return Moved.Pick(ctx, e, commit)
}

// Signing has become landing.ReadSigning(ctx, e).
func (e *Environment) Signing(ctx context.Context) (Signing, error) {
	return Moved.Signing(ctx, e)
}

// TrySigning has become landing.TrySigning(ctx, e).
func (e *Environment) TrySigning(ctx context.Context) error {
	return Moved.TrySigning(ctx, e)
}

// Baseline has become workcopy.Baseline(ctx, e, to).
func (e *Environment) Baseline(ctx context.Context, to string) (string, error) {
	return Moved.Baseline(ctx, e, to)
}

// Restore has become workcopy.Restore(ctx, e, paths).
func (e *Environment) Restore(ctx context.Context, paths []string) error {
	return Moved.Restore(ctx, e, paths)
}

// Clone has become workcopy.Clone(ctx, e, root).
func (e *Environment) Clone(ctx context.Context, root string) (*Environment, error) {
	return Moved.Clone(ctx, e, root)
}

// Scratch has become workcopy.Scratch(ctx, e, root).
func (e *Environment) Scratch(ctx context.Context, root string) (*Environment, error) {
	return Moved.Scratch(ctx, e, root)
}

// Hold has become workcopy.Hold(ctx, e, root).
func (e *Environment) Hold(ctx context.Context, root string) (io.Closer, error) {
	return Moved.Hold(ctx, e, root)
}

// Empty has become workcopy.Empty(ctx, e, root).
func (e *Environment) Empty(ctx context.Context, root string) error {
	return Moved.Empty(ctx, e, root)
}

// Destroy has become workcopy.Destroy(ctx, e, root).
func (e *Environment) Destroy(ctx context.Context, root string) error {
	return Moved.Destroy(ctx, e, root)
}

// SetAside has become workcopy.SetAside(ctx, e, root, label).
func (e *Environment) SetAside(ctx context.Context, root string, label string) (string, error) {
	return Moved.SetAside(ctx, e, root, label)
}

// CommitAll has become workcopy.CommitAll(ctx, e, message).
func (e *Environment) CommitAll(ctx context.Context, message string) (bool, error) {
	return Moved.CommitAll(ctx, e, message)
}

// Borrow has become workcopy.Borrow(ctx, e, source, paths).
func (e *Environment) Borrow(ctx context.Context, source *Environment, paths []string) error {
	return Moved.Borrow(ctx, e, source, paths)
}

// Instance has become workcopy.Instance(ctx, e, source, id, keep).
func (e *Environment) Instance(ctx context.Context, source *Environment, id string, keep []string) (*Environment, string, error) {
	return Moved.Instance(ctx, e, source, id, keep)
}

// Worktree has become workcopy.Worktree(ctx, e, spec, memo).
func (e *Environment) Worktree(ctx context.Context, spec Worktree, memo Memo) (*Environment, string, error) {
	return Moved.Worktree(ctx, e, spec, memo)
}

// RemoveWorktree has become workcopy.RemoveWorktree(ctx, e, root).
func (e *Environment) RemoveWorktree(ctx context.Context, root string) error {
	return Moved.RemoveWorktree(ctx, e, root)
}

// RepairWorktrees has become workcopy.RepairWorktrees(ctx, e, roots).
func (e *Environment) RepairWorktrees(ctx context.Context, roots []string) error {
	return Moved.RepairWorktrees(ctx, e, roots)
}

// Diff has become diff.Patch(ctx, e, since).
func (e *Environment) Diff(ctx context.Context, since string) (string, error) {
	return Moved.Diff(ctx, e, since)
}

// Changes has become diff.List(ctx, e, since).
func (e *Environment) Changes(ctx context.Context, since string) ([]Change, error) {
	return Moved.Changes(ctx, e, since)
}

// Fingerprint has become diff.Fingerprint(ctx, e).
func (e *Environment) Fingerprint(ctx context.Context) (string, error) {
	return Moved.Fingerprint(ctx, e)
}

// Track has become diff.NewTracker(ctx, e).
func (e *Environment) Track(ctx context.Context) (*Tracker, error) {
	return Moved.Track(ctx, e)
}

// Snapshot has become snapshot.Take(ctx, e, name).
func (e *Environment) Snapshot(ctx context.Context, name string) (string, error) {
	return Moved.Snapshot(ctx, e, name)
}

// Snapshots has become snapshot.List(ctx, e).
func (e *Environment) Snapshots(ctx context.Context) ([]string, error) {
	return Moved.Snapshots(ctx, e)
}

// Rewind has become snapshot.Rewind(ctx, e, ref, memo, tell).
func (e *Environment) Rewind(ctx context.Context, ref string, memo Memo, tell func(string)) error {
	return Moved.Rewind(ctx, e, ref, memo, tell)
}

// Ignored has become unsaved.ListIgnored(ctx, e, original).
func (e *Environment) Ignored(ctx context.Context, original *Environment) (Ignored, error) {
	return Moved.Ignored(ctx, e, original)
}

// Salvage has become unsaved.Save(ctx, e, origin, into).
func (e *Environment) Salvage(ctx context.Context, origin *Environment, into string) error {
	return Moved.Salvage(ctx, e, origin, into)
}

// Verify has become verify.Run(ctx, e, trial).
func (e *Environment) Verify(ctx context.Context, trial Trial) (Output, error) {
	return Moved.Verify(ctx, e, trial)
}

// Shows has become git.Shows(ctx, e, name, isFolder).
func (e *Environment) Shows(ctx context.Context, name string, isFolder bool) bool {
	return Moved.Shows(ctx, e, name, isFolder)
}

// Place has a new name.
//
//go:fix inline
func (e *Environment) Place(folder, id string) string { return e.StorePath(folder, id) }

// InstancePlace has become workcopy.InstancePath(e, id).
func (e *Environment) InstancePlace(id string) string {
	return path.Join(e.Store, Instances, FolderName(id))
}

// Salvaged has become unsaved.Folder.
const Salvaged = "salvage"

// These types have moved, with the same fields.
type (
	// Applied has become landing.Applied.
	Applied struct{ Files, Conflicts []string }
	// Branch has become landing.Branch.
	Branch struct {
		Ref, Start    string
		Subjects      []string
		Dirty, Hooked bool
		Hooks         string
		Ignored       []string
	}
	// Draft has become landing.Draft.
	Draft struct {
		Base, Message, Trailer string
		Hooks                  bool
		Timeout                time.Duration
		Ignored                []string
	}
	// Committed has become landing.Committed.
	Committed struct{ Commit, Refusal, Hook string }
	// Landing has become landing.Request.
	Landing struct {
		Ref, Commit string
		Spare       []string
		Sign        bool
	}
	// Signing has become landing.Signing.
	Signing struct{ Always, HasKey bool }
	// Worktree has become workcopy.WorktreeSpec.
	Worktree struct {
		Ref, Dir         string
		Copy             []string
		Bare, SparesRefs bool
	}
	// Change has become diff.Change.
	Change struct{ Path, Status string }
	// Ignored has become unsaved.Ignored.
	Ignored struct{ New, Modified, Dependencies []string }
	// Trial has become verify.Trial.
	Trial struct {
		Command
		ID        string
		Artifacts []string
		Overlays  [][]byte
		Trees     []string
		Unmatched func(artifact string)
	}
	// Tracker has become diff.Tracker.
	Tracker struct{ MovedTracker }
	// MovedTracker is a diff.Tracker.
	MovedTracker interface {
		Mark(context.Context) (string, error)
		Since(context.Context, string) (string, error)
		Close() error
	}
	// Holds has become landing.Holds.
	Holds struct {
		once  sync.Once
		holds MovedHolds
	}
	// MovedHolds is a landing.Holds.
	MovedHolds interface {
		Take(context.Context, *Environment) error
		Release()
	}
)

// Wanted reports whether the user has set signing up.
func (s Signing) Wanted() bool { return s.Always || s.HasKey }

func (h *Holds) moved() MovedHolds {
	h.once.Do(func() { h.holds = Moved.NewHolds() })
	return h.holds
}

// Take has become a method of landing.Holds.
func (h *Holds) Take(ctx context.Context, e *Environment) error { return h.moved().Take(ctx, e) }

// Release has become a method of landing.Holds.
func (h *Holds) Release() { h.moved().Release() }
