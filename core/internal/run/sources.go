package run

import (
	"context"
	"sync"

	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/journal"
)

// The journal's keys for the commits of git+ refs, and for the source of shipped flows.
const (
	pinsKey    = "pins"
	shippedKey = "shipped"
)

// sources are where a run's flows and skills come from.
type sources struct {
	ctx     context.Context // ends a fetch; a flow's call() has none to give
	pins    flowverse.Pins
	shelves sync.Map // a *skill.Shelf by its flow's path
}

func (s *sources) find(workspace string, caller *flow.Flow, ref string) (*flow.Flow, error) {
	return s.pins.Find(s.ctx, workspace, caller, ref)
}

// recall takes over what an earlier run has pinned.
func (s *sources) recall(history *journal.History) {
	history.Kept(pinsKey, &s.pins.Commits)
	history.Kept(shippedKey, &s.pins.Shipped)
}

// keepIn journals what is pinned, now and later, so that a resumed run uses the same.
// It ignores a failure to write, which the next step meets too.
func (s *sources) keepIn(ctx context.Context, log *journal.Journal) {
	s.ctx = ctx
	s.pins.Added = func() {
		keepIfGrown(log, pinsKey, s.pins.Commits)
		keepIfGrown(log, shippedKey, s.pins.Shipped)
	}
	s.pins.Added()
}

func keepIfGrown[T any](log *journal.Journal, key string, pinned map[string]T) {
	var kept map[string]T
	log.Kept(key, &kept)
	if len(pinned) > len(kept) {
		_ = log.Keep("", key, pinned)
	}
}
