package execute

import (
	"fmt"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/plan"
)

// watchRepository returns a function for the run's end, which tells of a repository that the run has destroyed. After a
// failure that goes at the end of the reason, which every front end shows last. hmz does not undo the run by itself,
// since that would also take back the run's work, and what the user has edited meanwhile.
func watchRepository(p *plan.Plan, note func(string)) func(*event.Ending) {
	if p.Branch != nil { // the run works in a copy
		return func(*event.Ending) {}
	}
	destroyed := checkpoint.WatchRepository(p.Request.Workspace)
	return func(ending *event.Ending) {
		dir := destroyed()
		if dir == "" {
			return
		}
		remedy := "To get back the history and the files from before the run: hmz epic undo " + p.Epic
		if !p.Settings.Checkpoints {
			remedy = "Your settings turn checkpoints off, so hmz cannot bring it back; clone it again, or use a backup."
		}
		warning := fmt.Sprintf("WARNING: the git repository %s was deleted or replaced during this run.\n%s", dir, remedy)
		if ending.Success {
			note(warning)
		} else {
			ending.Reason += "\n" + warning
		}
	}
}
