package execute

import (
	"context"
	"sync"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/run/plan"
)

// wishes gives sessions the models and efforts that the flow would like, where they can be had. It is safe for concurrent use.
type wishes struct {
	plan *plan.Plan
	note func(string)

	catalogs plan.Catalogs
	told     sync.Map // has each note as a key
}

// lineup returns the agents for a session that must keep to limits.
func (w *wishes) lineup(ctx context.Context, s effect.Session, limits []budget.Limits) launch.Lineup {
	if s.Wish == (effect.Wish{}) {
		return w.plan.Agents.Of(s.Role)
	}
	lineup, refusals := w.plan.Wish(ctx, &w.catalogs, s.Role, s.Wish, limits)
	for _, refusal := range refusals {
		if _, told := w.told.LoadOrStore(refusal, true); !told {
			w.note(refusal)
		}
	}
	return lineup
}
