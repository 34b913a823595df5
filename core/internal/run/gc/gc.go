// Package gc finds what runs have left behind, and removes what is old and holds
// no work. docs/gc.md has the rules.
package gc

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"hmz.local/core/internal/fsutil/tree"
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
)

// Kinds returns them all, each before those that it may need.
func Kinds() []Kind {
	return []Kind{Epics, Checkpoints, Worktrees, Clones, Scratch, Snapshots, Mirrors, Caches, Salvage}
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
	census *census
	git    auditor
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
	}
	if c.census, err = takeCensus(c.archive); err != nil {
		return nil, err
	}
	workdirs := append(c.census.workdirs(), c.Workspace) // before their epics go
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
			c.salvage(ctx)
		default:
			c.derived(ctx, kind)
		}
	}
	return c.items, context.Cause(ctx)
}
