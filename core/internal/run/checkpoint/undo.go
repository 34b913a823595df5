package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/epic"
)

// An Outcome is what an undo did.
type Outcome struct {
	// Redone says that it took back an earlier undo, and so brought the run back.
	Redone bool
	// Resumed says that it finished an undo that had been cut off.
	Resumed bool
	// Files is how many files of the workspace it wrote or removed, and Git whether it changed a git folder.
	Files int
	Git   bool
	// Paths names those files.
	Paths []string
	// Branch is the branch that it moved, for a run on a branch of its own.
	Branch string
	// Replayed are the branches whose later commits were made again.
	Replayed []string
	// Left are the paths and refs that the run changed, and that stay as they are.
	Left    []string
	Caveats []string
}

// IsEmpty reports whether nothing of the run was left to undo.
func (o Outcome) IsEmpty() bool { return o.Files == 0 && !o.Git && o.Branch == "" && !o.Resumed }

// Told says in one line what the undo of the named epic did.
func (o Outcome) Told(name string) string {
	what := fmt.Sprintf("%d files", o.Files)
	if o.Files == 1 {
		what = "1 file"
	}
	if o.Git {
		what += ", and the state of git"
	}
	if o.Branch != "" {
		what = "its commits on the branch " + o.Branch
	}
	switch {
	case o.IsEmpty():
		return fmt.Sprintf("Nothing of %s is left to undo.", name)
	case o.Redone:
		return fmt.Sprintf("Brought %s back: %s.", name, what)
	}
	return fmt.Sprintf("Undid %s: %s.", name, what)
}

// Notes returns what else the user should know of the undo.
func (o Outcome) Notes() []string {
	notes := append([]string{}, o.Caveats...)
	if len(o.Replayed) > 0 {
		notes = append(notes, "your later commits were made again, with new hashes and no signature, on "+Few(o.Replayed))
	}
	if len(o.Left) > 0 {
		notes = append(notes, "not taken back (too large to keep, or in use since): "+Few(o.Left))
	}
	return notes
}

// A RefusalError is why an undo changed nothing.
type RefusalError struct{ error }

func (r RefusalError) Unwrap() error { return r.error }

// A ConflictError lists what both the run and the user have changed.
type ConflictError struct{ Conflicts []string }

func (e *ConflictError) Error() string {
	return "later changes conflict with the undo, so nothing was changed: " + Few(e.Conflicts) +
		"; take those changes back or set them aside, and try again"
}

// Few lists the first of some names, and counts the others.
func Few(names []string) string {
	const most = 10
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Undo takes back the run that an epic is part of. If that run has been undone, it takes back the undo. workspace
// is where the run's folder is now.
func Undo(ctx context.Context, workspace string, of epic.Summary) (Outcome, error) {
	return UndoIf(ctx, workspace, of, always)
}

func always(Outcome) bool { return true }

// UndoIf is [Undo] that first tells agree what it is about to do. If agree declines, it changes nothing, and returns
// what it would have done.
func UndoIf(ctx context.Context, workspace string, of epic.Summary, agree func(Outcome) bool) (Outcome, error) {
	agreed := false
	done, err := undo(ctx, workspace, of, func(planned Outcome) bool {
		agreed = agree(planned)
		return agreed
	}, nil)
	if err != nil || !agreed {
		return done, err
	}
	for _, e := range of.Resumes().Epics {
		err = errors.Join(err, e.SetUndone(!done.Redone))
	}
	if err != nil {
		done.Caveats = append(done.Caveats, "the lists of runs will not show this: "+err.Error())
	}
	return done, nil
}

func undo(ctx context.Context, workspace string, of epic.Summary, agree func(Outcome) bool, stepped func() error) (Outcome, error) {
	release, err := holdLineage(ctx, of)
	if err != nil {
		return Outcome{}, RefusalError{err}
	}
	defer release()
	if of.Began.Branch != nil && !of.Imported {
		done, err := undoBranch(ctx, workspace, of, agree)
		if err != nil {
			return Outcome{}, RefusalError{err}
		}
		return done, nil
	}
	h, err := open(ctx, workspace, of)
	if err != nil {
		return Outcome{}, RefusalError{err}
	}
	defer h.close()
	p, err := h.plan(ctx)
	if err != nil {
		return Outcome{}, RefusalError{err}
	}
	if !p.Resumed && h.same(p.from, p.to) || !agree(p.Outcome) {
		return p.Outcome, nil
	}
	if !p.Resumed {
		if err := h.write(p.epic, p.entry); err != nil {
			return Outcome{}, RefusalError{err}
		}
	}
	w := &writer{trees: h.trees, ctx: ctx, temporary: p.Temporary, stepped: stepped}
	if p.Resumed {
		w.syncs = fewSyncs // so that everything is synced, with what the first try wrote
	}
	err = w.write(h.location, p.from, p.to)
	if err == nil {
		err = h.write(p.epic, entry{Event: finished})
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("the undo stopped half way: %w; nothing is lost, and the same command finishes it", err)
	}
	return p.Outcome, nil
}

// holdLineage keeps a run and its resumes from being resumed or removed. It waits up to ten seconds for the
// processes of one that was just killed.
func holdLineage(ctx context.Context, of epic.Summary) (release func(), err error) {
	var held []io.Closer
	release = func() {
		for _, lock := range held {
			lock.Close()
		}
	}
	waiting, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, e := range of.Resumes().Epics {
		lock, fault := journal.Hold(e.Dir)
		if fault == nil {
			held = append(held, lock)
		}
		live := errors.Is(fault, journal.ErrHeld)
		for !live && epic.IsHeld(e.Dir) {
			time.Sleep(5 * time.Millisecond)
			live = waiting.Err() != nil
		}
		if live {
			err = stillRunning(e)
			break
		}
	}
	if err != nil {
		release()
	}
	return release, err
}

func stillRunning(e epic.Summary) error {
	return fmt.Errorf("%s is still running in %s; wait for it, or stop it with `hmz epic stop %[1]s`", e.Name, e.Began.Workspace)
}

// A plan is an undo that has been checked, and whose two trees are saved.
type plan struct {
	Outcome
	span
	from, to *node
}

// plan works out an undo, checks it and saves its trees. It changes nothing in the workspace.
func (h *history) plan(ctx context.Context) (p plan, err error) {
	if err := h.checkQuiet(); err != nil {
		return p, err
	}
	last := h.spans[len(h.spans)-1]
	p.span = span{entry: entry{Event: undoing, Temporary: ".hmz-undo-" + rand.Text()}, epic: last.epic}
	var steps [][2]*node // the changes to make, each from its first tree to its second
	switch runs, undone := h.runs(); {
	case last.open && last.Event == started:
		return p, stillRunning(h.epics[len(h.epics)-1])
	case last.open:
		p.span = *last
		p.Resumed = true
		steps = append(steps, [2]*node{last.Before.root(), last.After.root()})
	case last.Event != started:
		if undone {
			p.Event = redoing
		}
		steps = append(steps, [2]*node{last.After.root(), last.Before.root()})
	default:
		p.Caveats = h.caveats
		p.Left = changedFolders(runs...)
		for _, run := range slices.Backward(runs) {
			steps = append(steps, [2]*node{run.After.root(), run.Before.root()})
		}
	}
	var wanted []*node
	for _, step := range steps {
		wanted = append(wanted, step[:]...)
	}
	if p.Before, p.from, err = h.take(ctx, h.location, p.Temporary, wanted...); err != nil {
		return p, err
	}
	if err := h.checkUnlocked(p.from, steps[0][0]); err != nil {
		return p, err
	}
	m := &merger{trees: h.trees, ctx: ctx, location: h.location, scanned: p.from, resuming: p.Resumed}
	p.to = p.from
	for _, step := range steps {
		if p.to, err = m.run(step[0], p.to, step[1]); err != nil {
			return p, err
		}
		if len(m.conflicts) > 0 {
			return p, &ConflictError{sortedSet(m.conflicts)}
		}
	}
	h.verify(p.from, p.to)
	if p.After, err = h.save(ctx, p.to); err != nil {
		return p, err
	}
	p.Redone = p.Event == redoing
	p.Left = sortedSet(append(p.Left, m.left...))
	p.Replayed = sortedSet(m.replayed)
	h.compare("", p.from, p.to, func(name string, _, _ *node) {
		if inGit(name) {
			p.Git = true
		} else {
			p.Files++
			p.Paths = append(p.Paths, h.location.shown(name))
		}
	})
	return p, h.fault
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// checkQuiet refuses while any run may write in the workspace.
func (h *history) checkQuiet() error {
	live, err := epic.Live("")
	for _, e := range live {
		if here := string(h.location.Workspace); fence.Within(here, e.Began.Workspace) || fence.Within(e.Began.Workspace, here) {
			return stillRunning(e)
		}
	}
	return err
}

// checkUnlocked refuses while git holds the index's lock. A lock that was there at the run's end is stale, and the
// undo removes it.
func (h *history) checkUnlocked(now, runsEnd *node) error {
	lock := path.Join(h.location.repository(), string(h.location.Worktree), "index.lock")
	if h.at(now, lock) != nil && h.at(runsEnd, lock) == nil {
		return fmt.Errorf("git is at work here; wait for it, or remove %s if none is running", h.location.shown(lock))
	}
	return nil
}
