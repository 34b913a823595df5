package plan

import (
	"context"
	"sync"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/sdk/plugin/failure"
)

// The journal's keys for the commits of git+ refs, and for the source of shipped flows.
const (
	pinsKey    = "pins"
	shippedKey = "shipped"
)

// Sources reads each of a run's flows and skills once, so that an edit during the run,
// an agent's included, does not change them between two uses.
type Sources struct {
	pins    flowverse.Pins
	callees sync.Map // a *interp.Flow by its caller's path and its ref
	shelves sync.Map // a *skill.Shelf by its flow's path

	localOnly bool // no skill may be fetched
}

func (s *Sources) callee(ctx context.Context, workspace string, caller *interp.Flow, ref string) (*interp.Flow, error) {
	key := [2]string{caller.Path, ref}
	if known, ok := s.callees.Load(key); ok {
		return known.(*interp.Flow), nil
	}
	found, err := s.pins.Find(ctx, workspace, caller, ref)
	if err == nil {
		s.callees.Store(key, found)
	}
	return found, err
}

// Skills returns the skills that a flow names. It is safe for concurrent use.
func (s *Sources) Skills(ctx context.Context, wanted effect.Skills) ([]*skill.Skill, error) {
	if len(wanted.Refs) == 0 {
		return nil, nil
	}
	shelf, known := s.shelves.Load(wanted.Flow)
	if !known {
		shelf, _ = s.shelves.LoadOrStore(wanted.Flow, s.pins.Shelf(wanted.Flow))
	}
	if s.localOnly {
		if err := checkSkillsAtHand(shelf.(*skill.Shelf), wanted.Refs); err != nil {
			return nil, denied(err)
		}
	}
	skills, err := shelf.(*skill.Shelf).Get(ctx, wanted.Refs)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, failure.New(failure.Script, "%s: %v", wanted.Flow, err)
	}
	return skills, nil
}

// recall has the sources use the versions that an earlier run used.
func (s *Sources) recall(history *journal.History) {
	history.Kept(pinsKey, &s.pins.Commits)
	history.Kept(shippedKey, &s.pins.Shipped)
}

// KeepIn journals the version of each flow, now and as more are read, so that a resume uses the same.
func (s *Sources) KeepIn(log *journal.Journal) {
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
		_ = log.Keep("", key, pinned) // the next step meets a failure to write too
	}
}
