package run

import (
	"context"

	"hmz.local/core/internal/effect"
	"hmz.local/core/internal/skill"
)

func (r *Run) skillsFor(context.Context, effect.Skills) ([]*skill.Skill, error) { return nil, nil }
