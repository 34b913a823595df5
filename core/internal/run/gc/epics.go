package gc

import (
	"cmp"
	"context"
	"slices"

	"hmz.local/core/internal/machine/fence"
)

// batch is how many lineages are removed between two looks for new epics.
const batch = 32

// epics treats a lineage as one: it is as old as its newest epic.
func (c *collector) epics(ctx context.Context) {
	for lineages := range slices.Chunk(c.census.lineages, batch) {
		if ctx.Err() == nil {
			c.judgeLineages(ctx, lineages)
		}
	}
	c.census.link()
}

func (c *collector) judgeLineages(ctx context.Context, lineages []*lineage) {
	items, verdicts := make([][]Item, len(lineages)), make([]error, len(lineages))
	held := false
	for i, l := range lineages {
		if items[i], verdicts[i] = c.weigh(ctx, l); verdicts[i] == nil && c.Remove {
			var release func()
			if release, verdicts[i] = l.hold(); verdicts[i] == nil {
				defer release()
				held = true
			}
		}
	}
	var fault error
	if held {
		fault = c.census.refresh() // a resume may have come and let go since the census
	}
	for i, l := range lineages {
		err := verdicts[i]
		if err == nil && c.Remove {
			if err = fault; err == nil && c.pickedUp(l) {
				err = kept("it has just been resumed")
			}
		}
		// Newest first, so that what a kill leaves is a whole lineage too.
		for n, item := range slices.Backward(items[i]) {
			if item.Changed.After(c.cutoff) && !l.epics[n].live {
				item.State = Recent
				c.items = append(c.items, item)
				continue
			}
			if err == nil && c.Remove {
				err = discard(c.archive, item.Path)
			}
			if c.settle(item, err); err == nil {
				c.census.drop(l.epics[n])
			}
		}
	}
}

func (c *collector) weigh(ctx context.Context, l *lineage) (items []Item, verdict error) {
	for _, r := range l.epics {
		found := measure(r.Dir)
		item := found.item(Epics)
		item.Unfinished = l.resumable()
		items = append(items, item)
		switch {
		case found.changed.After(c.cutoff):
			verdict = kept("the newer epic " + r.Name + " of the same run needs it")
		case fence.Resolved(r.Dir) != r.Dir:
			verdict = kept("it lies behind a symbolic link")
		default:
			verdict = cmp.Or(verdict, keptIf("", cmp.Or(r.unread, found.err)))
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

func (c *collector) pickedUp(l *lineage) bool {
	return slices.ContainsFunc(c.census.lineages, func(now *lineage) bool {
		return now.epics[0].Dir == l.epics[0].Dir && len(now.epics) > len(l.epics)
	})
}
