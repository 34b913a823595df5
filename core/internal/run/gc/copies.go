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

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/mirror"
)

// derived judges the worktrees, the clones or the scratch folders. A kind is also the name of its folder in the
// store.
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
				if err := c.removeDerived(found, whole); err != nil {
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
func (s folderInfo) check(kind Kind) error {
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

func (c *collector) inspect(ctx context.Context, kind Kind, found folderInfo) error {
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

// removeDerived removes a copy under the lock that a run takes on it. It takes that lock only now, and not for the
// inspection, since a run that finds it held fails.
func (c *collector) removeDerived(found folderInfo, whole string) error {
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

// savedWork judges what runs have saved of the copies that they removed. That is the only
// copy of something, so it goes only if the user asks for this kind alone.
func (c *collector) savedWork(ctx context.Context) {
	for _, dir := range c.list(c.home, unsaved.Folder, visible) {
		found := measure(dir)
		c.judge(ctx, candidate{
			Item:    found.item(Salvage),
			usedBy:  func(*lineage) bool { return false },
			inReach: func(l *lineage) bool { return slices.Contains(l.names(), filepath.Base(dir)) },
			inspect: func() error {
				if slices.Equal(c.Kinds, []Kind{Salvage}) {
					return nil
				}
				return kept("it holds work that exists nowhere else; to give that up, add --only salvage")
			},
			remove: func() error { return found.discardUnchanged(c.home) },
		})
	}
}

func (c *collector) mirrors(ctx context.Context) {
	for _, dir := range c.list(c.store, "mirrors", "anchored", "*") {
		c.anchored(ctx, measure(dir))
	}
	for _, dir := range c.list(c.store, "mirrors", "*") {
		if filepath.Base(dir) != "anchored" {
			c.backup(ctx, measure(dir))
		}
	}
}

// anchored judges the folder in which a CLI saw another machine's files. A resume fetches it again.
func (c *collector) anchored(ctx context.Context, found folderInfo) {
	idle, fault := mirror.IdleAt(found.path)
	c.judge(ctx, candidate{
		Item:    found.item(Mirrors),
		usedBy:  func(l *lineage) bool { return l.worksIn(found.path) },
		inReach: (*lineage).worksElsewhere,
		inspect: func() error {
			if err := errors.Join(fault, found.err); err != nil {
				return keptIf("", err)
			}
			return keptIf(idle.Unsent())
		},
		remove: func() error {
			release, err := idle.Hold()
			if errors.Is(err, mirror.ErrOpen) {
				return kept("a live run uses it")
			} else if err != nil {
				return err
			}
			defer release()
			if err := found.discardUnchanged(c.store); err != nil {
				return err
			}
			idle.Forget()
			return nil
		},
	})
}

// backup judges the copy of a container's store, which is named <first epic>-<digest>.
func (c *collector) backup(ctx context.Context, found folderInfo) {
	name := filepath.Base(found.path)
	first := name[:max(0, strings.LastIndexByte(name, '-'))]
	c.judge(ctx, candidate{
		Item:    found.item(Mirrors),
		usedBy:  func(l *lineage) bool { return l.epics[0].Name == first || l.mentions(first) || l.worksIn(found.path) },
		inReach: func(l *lineage) bool { return l.mayHaveMade(found) },
		inspect: func() error {
			// Their repositories and origins have the container's paths, so git cannot check them here.
			work := slices.Concat(c.list(found.path, "*", string(Worktrees), "*"), c.list(found.path, "*", string(Clones), "*"), c.list(found.path, environment.Instances, "*"),
				c.list(found.path, "*", string(Scratch), "*", "*"))
			work = slices.DeleteFunc(work, func(path string) bool { return strings.HasSuffix(path, ".lock") })
			if len(work) > 0 {
				return kept(fmt.Sprintf("it holds a container's work, such as %q", strings.TrimPrefix(work[0], found.path+"/")))
			}
			return found.check(Scratch)
		},
		remove: func() error { return found.discardUnchanged(c.store) },
	})
}
