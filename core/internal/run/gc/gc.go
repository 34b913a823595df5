// Package gc finds what runs have left behind, and removes what is old and holds
// no work. docs/reference/upkeep.md lists the kinds, and what keeps each.
//
// A folder is as old as the last change to anything in it, and a snapshot as its commit.
// A copy holds work if it, or a repository inside it, has a file or a commit that its origin
// lacks. Ignored files, stashes, reflogs and edits under --assume-unchanged count, and
// dependencies and caches do not. A locked worktree stays, as does a folder with a file that
// the fence set aside, and whatever cannot be checked.
//
// These rules make a removal safe:
//
//   - Agents wrote these repositories, so git runs in the fence, offline, and starts no hook,
//     filter or file monitor.
//   - The home, its epics and its envs may be links or file systems of their own. Below them
//     nothing is removed through a link, and a folder with a mount inside it stays.
//   - Just before each removal, gc takes the locks that a run or a resume would take, and
//     looks at the runs again.
//   - A folder is renamed to .gc-* and then deleted, so a kill leaves nothing half removed
//     under its own name. The next removal finishes the job.
//
// Epics share files through hard links, and such a file counts for the first that has it.
// A checkpoint's size counts what no newer one needs. Snapshots share objects, so their
// sizes may add up to more than their removal frees.
package gc

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"errors"
	"io/fs"
	"os"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/link"
	"hmz.local/core/internal/run/live"
)

// A Kind is a sort of thing that runs leave.
type Kind string

// The kinds, as --only and the JSON spell them.
const (
	Epics       Kind = "epics"
	Checkpoints Kind = "checkpoints"
	Worktrees   Kind = "worktrees"
	Clones      Kind = "clones"
	Scratch     Kind = "scratch"
	Snapshots   Kind = "snapshots"
	Mirrors     Kind = "mirrors"
	Caches      Kind = "caches"
	Salvage     Kind = "salvage"
	FlowHomes   Kind = "flowhomes"
)

// Kinds returns them all, each before those that it may need.
func Kinds() []Kind {
	return []Kind{Epics, Checkpoints, Worktrees, Clones, Scratch, Snapshots, Mirrors, Caches, Salvage, FlowHomes}
}

// A State is what became of an item.
type State string

// The states. Only Kept and Failed have a reason.
const (
	Recent    State = "recent"
	Kept      State = "kept"
	Removable State = "removable"
	Removed   State = "removed"
	Failed    State = "failed"
)

// An Item is one folder, file or ref.
type Item struct {
	Kind    Kind      `json:"kind"`
	Path    string    `json:"path"` // of a snapshot, its git folder
	Ref     string    `json:"ref,omitempty"`
	Bytes   int64     `json:"bytes"`
	Changed time.Time `json:"changed"`
	State   State     `json:"state"`
	Reason  string    `json:"reason,omitempty"`
	// Unfinished marks the epics of a run that can be resumed for as long as they stay.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Options say what to look at, and whether to remove it.
type Options struct {
	Kinds     []Kind
	OlderThan time.Duration
	Remove    bool
	// Workspace is searched for snapshots, as is every folder that an epic worked in.
	Workspace string
	// Warn is told of what could not be looked at.
	Warn func(error)
}

type collector struct {
	Options
	roots
	cutoff time.Time
	index  *epicIndex
	git    fencedGit
	items  []Item
}

// Collect returns the items of the wanted kinds. With an error, it returns those that it has dealt with.
func Collect(ctx context.Context, options Options) (_ []Item, err error) {
	c := &collector{Options: options, cutoff: time.Now().Add(-options.OlderThan), items: []Item{}}
	if c.roots, err = findRoots(); err != nil {
		return nil, err
	}
	defer c.git.close()
	if c.Remove {
		unlock, err := tree.Lock(ctx, filepath.Join(c.home, ".gc.lock"))
		if err != nil {
			return nil, err
		}
		defer unlock()
		c.emptyTrash()
		live.Sweep(ctx, c.machine)
	}
	if c.index, err = readEpicIndex(c.archive); err != nil {
		return nil, err
	}
	workdirs := append(c.index.workdirs(), c.Workspace) // read now, since the epics may be removed first
	for _, kind := range Kinds() {
		if !slices.Contains(c.Kinds, kind) {
			continue
		}
		switch kind {
		case Epics:
			c.epics(ctx)
		case Checkpoints:
			c.checkpoints(ctx)
		case Snapshots:
			c.snapshots(ctx, workdirs)
		case Mirrors:
			c.mirrors(ctx)
		case Caches:
			c.caches(ctx)
		case Salvage:
			c.savedWork(ctx)
		case FlowHomes:
			c.flowHomes(ctx)
		default:
			c.derived(ctx, kind)
		}
	}
	return c.items, context.Cause(ctx)
}

// A kept is an error that gives a reason to leave something alone, and is no failure.
type kept string

func (k kept) Error() string { return string(k) }

// keptIf turns the result of an inspection into a [kept], or nil. what is the work that was found. What cannot be
// inspected is kept too.
func keptIf(what string, err error) error {
	switch {
	case err != nil:
		return kept("it could not be checked: " + err.Error())
	case what != "":
		return kept(what)
	}
	return nil
}

// A candidate is any item but an epic.
type candidate struct {
	Item
	// usedBy reports whether a run has used it. Such a run keeps it for as long as it is live or can be resumed.
	usedBy func(*lineage) bool
	// inReach, unless nil, reports whether a live run may use it at any moment.
	inReach func(*lineage) bool
	// inspect, unless nil, returns a [kept] if it holds work.
	inspect func() error
	remove  func() error
}

// judge decides whether a candidate stays, and removes it if it need not and Remove is set.
func (c *collector) judge(ctx context.Context, one candidate) {
	if ctx.Err() != nil {
		return
	}
	if one.Changed.After(c.cutoff) {
		one.State = Recent
		c.items = append(c.items, one.Item)
		return
	}
	err := c.needed(one)
	if err == nil && one.inspect != nil {
		err = one.inspect()
	}
	if err == nil && c.Remove {
		err = c.removeUnneeded(one)
	}
	if err == nil || ctx.Err() == nil { // after an interrupt, git's failure says nothing about the item
		c.report(one.Item, err)
	}
}

// removeUnneeded removes a candidate unless a run has come to need it. It first locks the runs that have used it
// against a resume, and then reads the epics again.
func (c *collector) removeUnneeded(one candidate) error {
	for _, l := range c.index.lineages {
		if one.usedBy(l) {
			release, err := l.hold()
			if err != nil {
				return err
			}
			defer release()
		}
	}
	if err := c.index.refresh(); err != nil {
		return err
	}
	if err := c.needed(one); err != nil {
		return err
	}
	return one.remove()
}

// needed returns a [kept] if a live or resumable run needs the candidate.
func (c *collector) needed(one candidate) error {
	if one.inReach != nil && link.Serving(c.machine) {
		return kept("a run of another machine is at work here")
	}
	for _, l := range c.index.lineages {
		switch live := l.live(); {
		case live && one.usedBy(l):
			return kept("the live run " + l.name() + " uses it")
		case live && one.inReach != nil && one.inReach(l):
			return kept("the live run " + l.name() + " may use it")
		case l.resumable() && one.usedBy(l):
			return kept("a resume of " + l.name() + " needs it")
		}
	}
	return nil
}

// report adds an item to the result. err is a [kept], a failure to remove it, or nil.
func (c *collector) report(item Item, err error) {
	switch _, isReason := errors.AsType[kept](err); {
	case isReason:
		item.State, item.Reason = Kept, err.Error()
	case err != nil:
		item.State, item.Reason = Failed, err.Error()
	case c.Remove:
		item.State = Removed
	default:
		item.State = Removable
	}
	c.items = append(c.items, item)
}

// The roots are the folders that gc removes from. Each may be a symbolic link or
// a file system of its own, but below them no link is followed.
type roots struct{ home, archive, store, machine string }

func findRoots() (roots, error) {
	home, err := paths.Home()
	if err != nil {
		return roots{}, err
	}
	machine, err := paths.Machine()
	return roots{
		home: fence.Resolved(home), archive: fence.Resolved(filepath.Join(home, "epics")),
		store: fence.Resolved(filepath.Join(home, "envs")), machine: fence.Resolved(machine),
	}, err
}

// visible matches the names without a leading dot: not the trash, and no file that is still being written.
const visible = "[^.]*"

// list returns what lies below root, with a pattern for each step. It tells the user of faults.
func (c *collector) list(root string, steps ...string) (found []string) {
	if len(steps) == 0 {
		return []string{root}
	}
	entries, err := readDir(root)
	if err != nil {
		c.Warn(err)
	}
	for _, entry := range entries {
		if fits, _ := filepath.Match(steps[0], entry.Name()); fits && entry.Type()&fs.ModeSymlink == 0 {
			found = append(found, c.list(filepath.Join(root, entry.Name()), steps[1:]...)...)
		}
	}
	return found
}

// readDir is os.ReadDir, but gives no entries and no error for a path that is missing or no folder.
func readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return entries, err
}
