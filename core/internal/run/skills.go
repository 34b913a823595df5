package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/sdk/plugin/failure"
)

// skillsFor reads each flow's skills once, so that an edit during the run, an
// agent's included, does not change them between two sessions.
func (r *Run) skillsFor(ctx context.Context, wanted effect.Skills) ([]*skill.Skill, error) {
	if len(wanted.Refs) == 0 {
		return nil, nil
	}
	shelf, known := r.sources.shelves.Load(wanted.Flow)
	if !known {
		shelf, _ = r.sources.shelves.LoadOrStore(wanted.Flow, flowverse.Shelf(wanted.Flow))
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

// checkSkills reads the skills of the roles that are filled.
func (r *Run) checkSkills(ctx context.Context) error {
	var faults []error
	for _, role := range r.flow.Roles {
		if !slices.ContainsFunc(r.agents, func(a agent.Lineup) bool { return a.Role == role.Name }) {
			continue
		}
		if _, err := r.skillsFor(ctx, effect.Skills{Flow: r.flow.Path, Refs: role.Skills}); err != nil {
			faults = append(faults, fmt.Errorf("role %s: %w", role.Name, err))
		}
	}
	return errors.Join(faults...)
}
