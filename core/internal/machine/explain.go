package machine

import (
	"context"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/explain"
	"hmz.local/core/internal/machine/fence/layout"
)

// An ExplainQuery asks which of a failed command's complaints its fence accounts for.
type ExplainQuery struct {
	// These are the command's.
	Layout layout.Request
	Files  string
	Grafts []fence.Graft

	Clues explain.Clues
}

// Explain implements [Machine]. It lays the fence out again, so that a command
// which succeeds leaves nothing to keep.
func (l Local) Explain(_ context.Context, query ExplainQuery) ([]explain.Finding, error) {
	resolve := func(request layout.Request) (fence.Policy, error) {
		plan, err := l.Site.Resolve(request, query.Files)
		if err != nil {
			return fence.Policy{}, err
		}
		command := Command{Fence: &plan.Policy, Grafts: query.Grafts}
		err = graft(&command)
		return *command.Fence, err
	}
	return explain.Judge(explain.Fence{Request: query.Layout, Resolve: resolve, Means: fence.Probe()}, query.Clues)
}
