package envs

import (
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
)

// forRunner returns a role's own environment, or nil if it has none. In a run on a branch, the workspace is the branch's copy.
func (t *Table) forRunner(role effect.Env) *environment.Environment {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.entries[role].Environment
}
