package gc

import (
	"context"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/env/unsaved"
)

// salvage judges what runs have saved of the copies that they removed. That is the only
// copy of something, so it goes only if the user asks for this kind alone.
func (c *collector) salvage(ctx context.Context) {
	for _, dir := range c.list(c.home, unsaved.Folder, visible) {
		found := measure(dir)
		c.judge(ctx, candidate{
			Item:    found.item(Salvage),
			usedBy:  func(*lineage) bool { return false },
			inReach: func(l *lineage) bool { return l.epics[0].Name == filepath.Base(dir) },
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
