package gc

import (
	"context"
	"slices"
)

// flowHomes judges the homes of the flows that keep data in files. Only the flow knows what that data is worth, and any run may call it.
func (c *collector) flowHomes(ctx context.Context) {
	for _, dir := range c.list(c.home, string(FlowHomes), visible) {
		found := measure(dir)
		c.judge(ctx, candidate{
			Item:    found.item(FlowHomes),
			usedBy:  func(*lineage) bool { return false },
			inReach: func(*lineage) bool { return true },
			inspect: func() error {
				if slices.Equal(c.Kinds, []Kind{FlowHomes}) {
					return nil
				}
				return kept("it holds a flow's own data, which a resume may need; to give that up, add --only flowhomes")
			},
			remove: func() error { return found.discardUnchanged(c.home) },
		})
	}
}
