package gc

import (
	"cmp"
	"context"
	"slices"

	"os"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/run/checkpoint"
)

// batch is how many lineages are removed between two looks for new epics.
const batch = 32

// epics judges the epics by lineage. A lineage is as old as its newest epic.
func (c *collector) epics(ctx context.Context) {
	for lineages := range slices.Chunk(c.index.lineages, batch) {
		if ctx.Err() == nil {
			c.judgeLineages(ctx, lineages)
		}
	}
	c.index.link()
}

// judgeLineages removes the old epics of some lineages. It locks all of them first, and then reads the
// epics again, since a resume may have started and ended after they were last read.
func (c *collector) judgeLineages(ctx context.Context, lineages []*lineage) {
	items := make([][]Item, len(lineages))
	verdicts := make([]error, len(lineages)) // why each lineage stays, or nil
	var locked []int
	for i, l := range lineages {
		items[i], verdicts[i] = c.assess(ctx, l)
		if verdicts[i] != nil || !c.Remove {
			continue
		}
		release, err := l.hold()
		if err != nil {
			verdicts[i] = err
			continue
		}
		defer release()
		locked = append(locked, i)
	}
	var fault error
	if len(locked) > 0 {
		fault = c.index.refresh()
	}
	for _, i := range locked {
		verdicts[i] = fault
		if fault == nil && c.wasResumed(lineages[i]) {
			verdicts[i] = kept("it has just been resumed")
		}
	}
	for i, l := range lineages {
		c.removeEpics(l, items[i], verdicts[i])
	}
}

// removeEpics removes the old epics of a lineage, unless verdict is a reason to keep them. It removes
// the newest first, so that what a kill leaves is a whole lineage too.
func (c *collector) removeEpics(l *lineage, items []Item, verdict error) {
	for n, item := range slices.Backward(items) {
		if item.Changed.After(c.cutoff) && !l.epics[n].live {
			item.State = Recent
			c.items = append(c.items, item)
			continue
		}
		if verdict == nil && c.Remove {
			verdict = discard(c.archive, item.Path)
		}
		c.report(item, verdict)
		if verdict == nil {
			c.index.drop(l.epics[n])
		}
	}
}

// assess returns an item for each epic of a lineage, and the reason to keep them, if there is one.
func (c *collector) assess(ctx context.Context, l *lineage) (items []Item, verdict error) {
	counted := map[uint64]bool{} // a file that several epics have linked counts for the first
	for _, r := range l.epics {
		found := measure(r.Dir)
		item := found.item(Epics)
		for inode, bytes := range found.linked {
			if counted[inode] {
				item.Bytes -= bytes
			}
			counted[inode] = true
		}
		item.Unfinished = l.resumable()
		items = append(items, item)
		switch {
		case found.changed.After(c.cutoff):
			verdict = kept("the newer epic " + r.Name + " of the same run needs it")
		case fence.Resolved(r.Dir) != r.Dir:
			verdict = kept("it lies behind a symbolic link")
		case verdict == nil:
			verdict = keptIf("", cmp.Or(r.unread, found.err))
		}
	}
	if l.live() {
		verdict = kept("the run " + l.name() + " is live")
	}
	if verdict == nil { // an undo finds its checkpoint by the epic
		verdict = onlyCopyIn(ctx, l.names(), "its checkpoint has")
	}
	return items, verdict
}

// wasResumed reports whether a lineage has gained an epic since l was read.
func (c *collector) wasResumed(l *lineage) bool {
	return slices.ContainsFunc(c.index.lineages, func(now *lineage) bool {
		return now.epics[0].Dir == l.epics[0].Dir && len(now.epics) > len(l.epics)
	})
}

// checkpoints judges the checkpoints by lineage. They are as old as the newest, and stay or go together.
func (c *collector) checkpoints(ctx context.Context) {
	records, err := checkpoint.Records()
	if err != nil {
		c.Warn(err)
		return
	}
	byEpic, runOf := map[string]checkpoint.Record{}, map[string][]string{}
	for _, r := range records {
		byEpic[r.Epic] = r
		runOf[r.Epic] = []string{r.Epic}
	}
	for _, l := range c.index.lineages {
		names := l.names()
		for _, name := range names {
			runOf[name] = names
		}
	}
	for _, r := range records {
		one := candidate{
			Item:    Item{Kind: Checkpoints, Path: r.Path, Bytes: r.Bytes},
			usedBy:  func(l *lineage) bool { return slices.Contains(l.names(), r.Epic) },
			inspect: func() error { return onlyCopyIn(ctx, runOf[r.Epic], "it has") },
			remove:  func() error { return os.Remove(r.Path) },
		}
		for _, name := range runOf[r.Epic] {
			if changed := byEpic[name].Changed; changed.After(one.Changed) {
				one.Changed = changed.UTC()
			}
		}
		c.judge(ctx, one)
	}
	if c.Remove {
		if err := checkpoint.Sweep(ctx); err != nil && ctx.Err() == nil {
			c.Warn(err)
		}
	}
}

// onlyCopyIn returns a [kept] if the checkpoints of these epics have the only copy of something.
func onlyCopyIn(ctx context.Context, epics []string, subject string) error {
	for _, name := range epics {
		what, err := checkpoint.OnlyCopy(ctx, name)
		if what != "" {
			what = subject + " the only copy of " + what + "; `hmz epic undo " + name + "` brings that back"
		}
		if verdict := keptIf(what, err); verdict != nil {
			return verdict
		}
	}
	return nil
}
