package pullrequest

import (
	"slices"
	"strings"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// An outcome is what the events of one task say of its work. Times are counted in events, from 1.
type outcome struct {
	accounts   []string // the first and the last answer of the agents that are no reviewers
	workedAt   int      // when such an agent last began a turn
	review     string   // a reviewer's last answer
	reviewedAt int
	check      string    // the param check, or ""
	commands   []command // the check if there is one, else all
}

// A command is the last result of one that the flow ran.
type command struct {
	text   string
	status int
	cut    bool // it was stopped, or ran out of time
	times  int
	at     int
}

// isReviewer goes by the role's name, since a flow declares no purpose for a role.
func isReviewer(role string) bool {
	return slices.ContainsFunc([]string{"review", "judge", "critic"}, func(word string) bool { return strings.Contains(strings.ToLower(role), word) })
}

func outcomeOf(task chain) (o outcome) {
	o.check, _ = task.last().Began.Params["check"].(string)
	now := 0
	for _, run := range task {
		running := map[int]string{} // the commands, by step
		for e, err := range run.Events() {
			now++
			switch {
			case err != nil: // the other lines are still worth having
			case e.Kind == event.Runs:
				running[e.Step] = strings.TrimPrefix(e.Text, "verify: ")
				o.note(running[e.Step], command{cut: true, times: 1, at: now})
			case e.Kind == event.Ran:
				o.note(running[e.Step], command{status: e.Status, cut: e.Failure != "", at: now})
			case e.Kind == event.Begins && !isReviewer(e.Agent):
				o.workedAt = now
			case e.Kind != event.Result || strings.TrimSpace(e.Text) == "":
			case isReviewer(e.Agent):
				o.review = e.Text
				o.reviewedAt = now
			default:
				// The first answer tells of the work, and the last often only of a small repair.
				o.accounts = slices.Compact(append(o.accounts[:min(len(o.accounts), 1)], e.Text))
			}
		}
	}
	return o
}

// note replaces a command's result, and adds up its times.
func (o *outcome) note(text string, c command) {
	if text == "" || o.check != "" && text != o.check {
		return
	}
	c.text = text
	if i := slices.IndexFunc(o.commands, func(other command) bool { return other.text == text }); i >= 0 {
		c.times += o.commands[i].times
		o.commands = slices.Delete(o.commands, i, i+1)
	}
	o.commands = slices.Insert(o.commands, 0, c) // the newest first, since a long list is cut
}

// spending is what a chain has cost. dollars is only the known part, unless isComplete.
type spending struct {
	dollars    float64
	tokens     int64
	isComplete bool
}

func spendingOf(runs chain) spending {
	s := spending{isComplete: runs.isWhole()}
	for _, run := range runs {
		priced := 0.0
		for _, share := range run.Shares() {
			s.tokens += share.Tokens()
			if share.Cost != nil {
				priced += *share.Cost
			}
		}
		if run.Usage != nil && run.Usage.Cost != nil {
			s.dollars += *run.Usage.Cost
			continue
		}
		// A turn had no price, or the run was killed, perhaps in the middle of a request.
		s.dollars += priced
		s.isComplete = s.isComplete && len(run.Shares()) == 0 && !tookATurn(run)
	}
	return s
}

func tookATurn(run epic.Summary) bool {
	for e, err := range run.Events() {
		if err != nil || e.Kind == event.Begins {
			return true
		}
	}
	return run.Python // which kept no events
}
