package run

import (
	"context"
	"sync"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// branches keeps other runs from the checkouts that this run lands commits from.
type branches struct {
	holds   environment.Holds
	maySign bool // the user has allowed it

	mu       sync.Mutex
	signed   bool                       // by the run that this one resumes
	recalled map[effect.Env]grant.Grant // held by the run that this one resumes, and not yet by this one
}

func (b *branches) recall(step effect.Step, e *effect.Branch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recalled == nil {
		b.recalled = map[effect.Env]grant.Grant{}
	}
	b.recalled[e.Env] = step.Grant
	b.signed = b.signed || e.Result.Signs
}

// holdRecalled comes before every live step, so that a resumed run pays for no turn
// while another run has its checkout.
func (b *branches) holdRecalled(ctx context.Context, envs *envTable) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.signed && !b.maySign {
		return failure.New(failure.Denied, "this run signs its commits, so its resume needs --allow sign too")
	}
	for name, g := range b.recalled {
		folder := envs.place(name).in
		if folder == nil || !folder.isRemoved() {
			env, err := envs.get(ctx, name, g)
			if err != nil {
				return err
			}
			if err := b.holds.Take(ctx, env); err != nil {
				return err
			}
		}
		delete(b.recalled, name)
	}
	return nil
}

func (b *branches) release() { b.holds.Release() }
