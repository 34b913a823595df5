package gc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
)

// derived judges the worktrees, the clones or the scratch folders, whose kinds name their folders too.
func (c *collector) derived(ctx context.Context, kind Kind) {
	for _, root := range c.list(c.store, visible, string(kind), "*") {
		if info, err := os.Lstat(root); err != nil || !info.IsDir() || ctx.Err() != nil {
			continue
		}
		found := measure(root)
		// A folder that a kill left half made or half removed goes under the lock of the whole one.
		whole, _, isPart := strings.Cut(filepath.Base(root), ".part.")
		whole = filepath.Join(filepath.Dir(root), whole)
		one := candidate{
			Item:    found.item(kind),
			usedBy:  func(l *lineage) bool { return !isPart && (l.mentions(tail(root)) || l.worksIn(root)) },
			inReach: func(l *lineage) bool { return l.mayHaveMade(found) },
			remove: func() error {
				if err := c.removeDerived(kind, found, whole); err != nil {
					return err
				}
				return c.removeSide(root)
			},
		}
		if !isPart {
			one.Bytes += measure(copies.SideOf(c.store, root)).bytes
			one.inspect = func() error { return c.inspect(ctx, kind, found) }
		}
		c.judge(ctx, one)
	}
}

// check returns the reasons to keep a folder that show without a closer look.
func (s survey) check(kind Kind) error {
	if s.err != nil {
		return keptIf("", s.err)
	}
	if s.aside != "" {
		return kept(fmt.Sprintf("the fence set a file aside in %q", s.aside))
	}
	if kind == Scratch && (s.hasGit || len(s.nested) > 0) {
		return kept("it holds a git repository")
	}
	return nil
}

func (c *collector) inspect(ctx context.Context, kind Kind, found survey) error {
	if err := found.check(kind); err != nil {
		return err
	}
	if worktree := c.dependent(found.path); worktree != "" {
		return kept(fmt.Sprintf("it is the repository of the worktree %s", worktree))
	}
	env, err := c.git.at(c.store, found.path, true)
	if err != nil {
		return keptIf("", err)
	}
	if kind == Scratch {
		return keptIf(unsaved.InScratch(ctx, env))
	}
	return keptIf(unsaved.InCopy(ctx, env, found.nested))
}

// dependent returns a worktree that was made from the clone at root and is to stay, or "".
func (c *collector) dependent(root string) string {
	clone, err := os.OpenRoot(root)
	if err != nil {
		return ""
	}
	defer clone.Close()
	for _, record := range c.list(root, ".git", "worktrees", "*", "gitdir") {
		worktree := filepath.Dir(firstLine(clone, strings.TrimPrefix(record, root+"/")))
		going := slices.ContainsFunc(c.items, func(item Item) bool { return item.Path == worktree && item.State == Removable })
		if _, err := os.Lstat(worktree); err == nil && !going {
			return worktree
		}
	}
	return ""
}

// removeSide removes the record and the caches of a copy that has gone.
func (c *collector) removeSide(root string) error {
	err := discard(c.store, copies.SideOf(c.store, root))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// removeDerived locks only now, since a run that asks for a locked folder fails.
func (c *collector) removeDerived(kind Kind, found survey, whole string) error {
	if kind == Worktrees { // only the run that made one uses it
		return found.discardUnchanged(c.store)
	}
	dir, err := machine.Local{}.OpenDir(filepath.Dir(whole))
	if err != nil {
		return err
	}
	defer dir.Close()
	lock, err := dir.Lock(filepath.Base(whole) + ".lock")
	if errors.Is(err, machine.ErrLocked) {
		return kept("a live run uses it")
	} else if err != nil {
		return err
	}
	defer lock.Close()
	defer os.Remove(whole + ".lock") // a run makes it again
	return found.discardUnchanged(c.store)
}
