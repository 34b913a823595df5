package resume

import (
	"slices"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/record/epic"
)

// LastConversations returns, by role, the conversation that each spoke in last. chain is as [epic.Summary.Chain] gives it.
func LastConversations(chain []epic.Summary) map[string]archive.Conversation {
	opened := map[string]epic.Opened{}
	last := map[string]string{}
	for _, s := range slices.Backward(chain) {
		for _, o := range s.Sessions {
			opened[o.Session] = o
		}
		// The epic's list of sessions is by their beginnings, and has those of side questions too.
		for e, err := range s.Events() {
			if err != nil {
				break // a kill may have torn the last line
			}
			if _, known := opened[e.Session]; known && e.Agent != "" {
				last[e.Agent] = e.Session
			}
		}
	}
	conversations := map[string]archive.Conversation{}
	for role, id := range last {
		o := opened[id]
		c := archive.Conversation{CLI: o.CLI, ID: id, Home: o.Home}
		for parent := o.Parent; parent != "" && !slices.Contains(c.Parents, parent); parent = opened[parent].Parent {
			c.Parents = append(c.Parents, parent)
		}
		conversations[role] = c
	}
	return conversations
}
