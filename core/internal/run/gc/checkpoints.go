package gc

import (
	"context"
	"os"
	"slices"

	"hmz.local/core/internal/run/checkpoint"
)

// checkpoints treats those of a lineage as one: they are as old as the newest, and stay or go together.
func (c *collector) checkpoints(ctx context.Context) {
	records, err := checkpoint.Records()
	if err != nil {
		c.Warn(err)
		return
	}
	byEpic, runOf := map[string]checkpoint.Record{}, map[string][]string{}
	for _, r := range records {
		byEpic[r.Epic], runOf[r.Epic] = r, []string{r.Epic}
	}
	for _, l := range c.census.lineages {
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

// names leaves out an imported epic, which may have the name of one that ran here.
func (l *lineage) names() (names []string) {
	for _, r := range l.epics {
		if !r.Imported {
			names = append(names, r.Name)
		}
	}
	return names
}
