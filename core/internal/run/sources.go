package run

import (
	"context"
	"sync"

	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flowverse"
	"hmz.local/core/internal/journal"
)

const pinsKey = "pins"

// sources are where a run's flows and skills come from.
type sources struct {
	ctx     context.Context // ends a fetch; a flow's call() has none to give
	pins    flowverse.Pins
	shelves sync.Map // a *skill.Shelf by its flow's path
}

func (s *sources) find(workspace string, caller *flow.Flow, ref string) (*flow.Flow, error) {
	return s.pins.Find(s.ctx, workspace, caller, ref)
}

// keepIn journals the commits of git+ refs, so that a resumed run uses the same.
func (s *sources) keepIn(ctx context.Context, log *journal.Journal) {
	s.ctx = ctx
	s.pins.Added = func() { _ = log.Keep("", pinsKey, s.pins.Commits) } // the next step meets a failure too
	if len(s.pins.Commits) > 0 {
		s.pins.Added()
	}
}
