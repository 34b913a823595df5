package gc

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/live/socket"
)

const (
	// inUse is how long a folder that has no lock counts as used: a run reads its flow before it has an epic.
	inUse = time.Hour
	// lockPatience is how long a run may take to copy its skills.
	lockPatience = time.Second
)

func (c *collector) caches(ctx context.Context) {
	for _, path := range c.list(c.machine, "pinned", "*", "*") {
		one := cached(c.machine, measure(path))
		one.usedBy = func(l *lineage) bool { return l.mentions(filepath.Base(path)) }
		one.inspect = func() error {
			if c.anyRunAnswers(ctx) { // a run of any home counts, since they all share this folder
				return kept("a live run may use it")
			}
			return settled(one.Item)
		}
		c.judge(ctx, one)
	}
	for _, path := range c.list(c.machine, "skills", visible) {
		found := measure(path)
		one := cached(c.machine, found)
		one.remove = func() error { return c.removeSkills(ctx, found) }
		c.judge(ctx, one)
	}
	for _, path := range slices.Concat(c.list(c.machine, "adapters", visible), c.list(c.machine, "models", "*", visible)) {
		c.judge(ctx, cached(c.machine, measure(path)))
	}
	for _, path := range c.list(c.home, ".import-*") { // of a killed `hmz epic import`
		one := cached(c.home, measure(path))
		one.inspect = func() error { return settled(one.Item) }
		c.judge(ctx, one)
	}
	// A resume makes the folder of a killed verify() anew.
	for _, path := range slices.Concat(c.list(c.store, environment.Trials, "*"), c.straySides()) {
		found := measure(path)
		one := cached(c.store, found)
		one.inReach = func(l *lineage) bool { return l.mayHaveMade(found) }
		c.judge(ctx, one)
	}
}

// straySides returns the side folders whose copies were never finished, or were deleted by hand.
func (c *collector) straySides() []string {
	return slices.DeleteFunc(c.list(c.store, copies.Folders, "*"), func(side string) bool {
		record, err := copies.Load(side)
		if record == nil {
			return err != nil
		}
		_, err = os.Lstat(record.Root)
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// cached returns a candidate that can be made again.
func cached(root string, found folderInfo) candidate {
	return candidate{
		Item:   found.item(Caches),
		usedBy: func(*lineage) bool { return false },
		remove: func() error { return found.discardUnchanged(root) },
	}
}

// settled returns a [kept] for an item that was used too lately to be surely idle.
func settled(item Item) error {
	if time.Since(item.Changed) < inUse {
		return kept("it was used within the last hour")
	}
	return nil
}

// anyRunAnswers reports whether any run of this user is live on this machine, going by their sockets.
func (c *collector) anyRunAnswers(ctx context.Context) bool {
	return slices.ContainsFunc(c.list(c.machine, "*"), func(path string) bool {
		if live.EpicAt(path) == "" {
			return false
		}
		conn, _, err := socket.Dial(ctx, path)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

func (c *collector) removeSkills(ctx context.Context, found folderInfo) error {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	unlock, err := tree.Lock(ctx, filepath.Join(filepath.Dir(found.path), "."+filepath.Base(found.path)+".lock"))
	if err != nil && ctx.Err() != nil {
		return kept("a live run uses it")
	} else if err != nil {
		return err
	}
	defer unlock()
	return found.discardUnchanged(c.machine)
}
