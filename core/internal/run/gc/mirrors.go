package gc

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine/mirror"
)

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
func (c *collector) anchored(ctx context.Context, found survey) {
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
			if err = found.discardUnchanged(c.store); err == nil {
				idle.Forget()
			}
			return err
		},
	})
}

// backup judges the copy of a container's store, which is named <first epic>-<digest>.
func (c *collector) backup(ctx context.Context, found survey) {
	name := filepath.Base(found.path)
	first := name[:max(0, strings.LastIndexByte(name, '-'))]
	c.judge(ctx, candidate{
		Item:    found.item(Mirrors),
		usedBy:  func(l *lineage) bool { return l.epics[0].Name == first || l.mentions(first) || l.worksIn(found.path) },
		inReach: func(l *lineage) bool { return l.mayHaveMade(found) },
		inspect: func() error {
			// Their repositories and origins have the container's paths, so git cannot vouch for them here.
			work := slices.Concat(c.list(found.path, "*", string(Worktrees), "*"), c.list(found.path, "*", string(Clones), "*"), c.list(found.path, environment.Instances, "*"),
				c.list(found.path, "*", string(Scratch), "*", "*"))
			if work = slices.DeleteFunc(work, func(path string) bool { return strings.HasSuffix(path, ".lock") }); len(work) > 0 {
				return kept(fmt.Sprintf("it holds a container's work, such as %q", strings.TrimPrefix(work[0], found.path+"/")))
			}
			return found.check(Scratch)
		},
		remove: func() error { return found.discardUnchanged(c.store) },
	})
}
