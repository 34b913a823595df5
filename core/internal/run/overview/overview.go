// Package overview describes a run as its user thinks of it: an epic and its resumes as one, with true totals,
// what it waits for, and whether it needs a person.
package overview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/sdk/plugin/failure"
)

// The standings that are not also an epic's state.
const (
	Waiting = "waiting"
	Killed  = epic.Killed
	Undone  = "undone"
)

// What a run needs a person for.
const (
	NeedsAnswer  = "question"
	NeedsMending = "failure"
	NeedsResume  = "kill"
	NeedsBudget  = "budget"
)

// A Run is one epic, with what holds for the whole of the run that it is part of.
type Run struct {
	epic.View
	// Standing is how the whole run stands: waiting, running, done, failed, stopped, killed or undone.
	Standing string `json:"standing"`
	Waiting  *Wait  `json:"waiting"`
	// Needs is "" for a run that needs nobody.
	Needs  string     `json:"needs"`
	Undone bool       `json:"undone"`
	Total  epic.Total `json:"total"`
	// Chain has the run's epics, oldest first. Latest names the last of them.
	Chain       []Link `json:"chain"`
	Latest      string `json:"latest"`
	ContinuedBy string `json:"continued_by"`
}

// A Link is one epic of a run, with what it alone has spent.
type Link struct {
	Name    string    `json:"name"`
	State   string    `json:"state"`
	Reason  string    `json:"reason"`
	BeganAt time.Time `json:"began_at"`
	EndedAt time.Time `json:"ended_at,omitzero"`
	Cost    *float64  `json:"cost"`
	Seconds float64   `json:"seconds"`
}

// Of describes an epic and its run. It asks a live run for its status.
func Of(ctx context.Context, s epic.Summary) Run { return In(ctx, s.Resumes(), s) }

// In is [Of] for a caller that has the epic's run already.
func In(ctx context.Context, run epic.Run, s epic.Summary) Run {
	last := run.Last()
	r := Run{View: s.View(), Standing: Recorded(run), Needs: needsOf(run), Undone: last.Undone, Latest: last.Name, ContinuedBy: run.ContinuedBy}
	status, answers := statusOf(ctx, last)
	r.Total = epic.Total{Shares: []event.Share{}, Partial: run.Epics[0].Began.PickedUp != ""}
	for _, e := range run.Epics {
		link := Link{Name: e.Name, State: e.State, Reason: e.Reason, BeganAt: e.BeganAt, EndedAt: e.EndedAt}
		if answers && e.Name == last.Name {
			whole := epic.TotalOf(status.Usage, status.Seconds) // a status covers the earlier epics too
			link.Cost, link.Seconds = less(whole.Cost, r.Total.Cost), max(0, whole.Seconds-r.Total.Seconds)
			r.Total = whole
		} else {
			spent := e.Spent()
			link.Cost, link.Seconds = spent.Cost, spent.Seconds
			r.Total = r.Total.Plus(spent)
		}
		r.Chain = append(r.Chain, link)
		r.PullRequest = cmp.Or(e.PullRequest, r.PullRequest)
	}
	if r.Waiting = WaitOf(status); r.Waiting != nil {
		r.Standing = Waiting
	}
	if len(status.Questions) > 0 {
		r.Needs = NeedsAnswer
	}
	return r
}

func less(whole, part *float64) *float64 {
	if whole == nil || part == nil {
		return whole
	}
	return new(max(0, *whole-*part))
}

// Recorded returns a run's standing as far as its epics tell, so "running" for one that waits.
func Recorded(run epic.Run) string {
	switch last := run.Last(); {
	case last.Undone:
		return Undone
	case last.State == epic.Unfinished:
		return Killed
	default:
		return last.State
	}
}

// needsOf says what a run that is over needs a person for. One that somebody has undone or continued needs nobody.
func needsOf(run epic.Run) string {
	switch last := run.Last(); {
	case last.Undone || last.Imported || run.ContinuedBy != "":
	case last.State == epic.Unfinished:
		return NeedsResume
	case last.State == string(event.HowFailed):
		return NeedsMending
	case last.Kind == failure.Budget && !succeeded(last):
		return NeedsBudget
	}
	return ""
}

// succeeded reports whether a run's end was a good one, as the end of its budget is for an endless flow.
func succeeded(s epic.Summary) bool {
	last, _ := live.Before(s.Dir, live.End, 1) // a run whose events cannot be read is worth a look
	return len(last) > 0 && last[0].Ending != nil && last[0].Ending.Success
}

// statusOf returns the status of an epic, if it is live.
func statusOf(ctx context.Context, s epic.Summary) (_ live.Status, answers bool) {
	if s.State != epic.Running {
		return live.Status{}, false
	}
	run, err := live.Attach(ctx, s, "list")
	if err != nil {
		return live.Status{}, false
	}
	defer run.Close()
	status, err := live.Now(ctx, run)
	return status, err == nil
}

// A Wait is what keeps a live run from going on.
type Wait struct {
	On    string    `json:"on"`   // question, limit or start
	Text  string    `json:"text"` // the question, or which account rests and why
	Until time.Time `json:"until,omitzero"`
}

// WaitOf returns what a run waits for, or nil. An open question counts even while other branches work.
func WaitOf(status live.Status) *Wait {
	switch {
	case status.State != epic.Running:
		return nil
	case len(status.Questions) > 0:
		return &Wait{On: "question", Text: status.Questions[0].Text}
	case !status.StartsAt.IsZero():
		return &Wait{On: "start", Until: status.StartsAt}
	case len(status.Resting) > 0 && !works(status):
		first := slices.MinFunc(status.Resting, func(a, b live.Rest) int { return a.Until.Compare(b.Until) })
		return &Wait{On: "limit", Text: first.Account + " rests, since " + first.Why, Until: first.Until}
	}
	return nil
}

// works reports whether a run goes on although an account rests, as after a failover.
func works(status live.Status) bool {
	turns := 0
	for _, s := range status.Sessions {
		if s.Since.IsZero() {
			continue
		}
		turns++
		account := quota.Payer{CLI: s.CLI, Account: s.Account}.String()
		if !slices.ContainsFunc(status.Resting, func(r live.Rest) bool { return r.Account == account }) {
			return true
		}
	}
	return turns == 0 || slices.ContainsFunc(status.Branches, func(b live.Branch) bool { return b.Op == new(effect.Exec).Op() })
}
