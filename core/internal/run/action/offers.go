package action

import (
	"cmp"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// Offers says of each action why a run cannot have it, or "" if its epics show no reason. The action may still refuse.
type Offers struct {
	Resume      string `json:"resume"`
	Continue    string `json:"continue"`
	Undo        string `json:"undo"`
	PullRequest string `json:"pull_request"`
}

// OffersFor returns the offers for an epic of a run.
func OffersFor(run epic.Run, of epic.Summary) Offers {
	last := run.Last()
	all := cmp.Or(
		because(last.Imported, "it was imported, so its work is not here"),
		because(last.State == epic.Running, "it is still running"))
	goingOn := cmp.Or(all,
		because(run.ContinuedBy != "", "it was continued by "+run.ContinuedBy),
		because(!journal.Exists(last.Dir), "it has no journal"))
	return Offers{
		Resume: cmp.Or(because(last.Name != of.Name, "it was resumed by "+last.Name), goingOn,
			because(last.State == string(event.HowDone), "it is done")),
		Continue: goingOn,
		Undo:     cmp.Or(all, because(last.Python, "it kept no checkpoint")),
		PullRequest: cmp.Or(all, because(last.Undone, "it has been undone"),
			because(last.Began.Branch != nil && last.State == epic.Unfinished, "it was killed before it could commit its work; resume it first")),
	}
}

func because(holds bool, reason string) string {
	if holds {
		return reason
	}
	return ""
}
