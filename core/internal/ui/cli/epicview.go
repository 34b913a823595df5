package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/overview"
	"hmz.local/core/internal/ui/progress"
)

// An epicView puts an epic into words.
type epicView struct {
	epic.View
	// Waiting is nil unless the run is live and cannot go on. Its state is "running" even so.
	Waiting *overview.Wait `json:"waiting"`
	Undone  bool           `json:"undone"`

	spent epic.Total // by this epic alone
}

// epicDetails adds what only the last event, or the live run, can tell.
type epicDetails struct {
	epicView
	Value json.RawMessage `json:"value"`
	Trace string          `json:"trace"`
	Live  *live.Status    `json:"live"` // nil once it is over
	// Shares is the spending by account and model. Unlike the usage, it is known for a live or a killed run too.
	Shares []event.Share `json:"shares"`
	// Changes is nil for an epic that has no checkpoint.
	Changes *checkpoint.Changes `json:"changes"`
	Board   board.Board         `json:"board"`

	// Total and Chain cover the epics that this one resumes, and those that resume it.
	Total       epic.Total      `json:"total"`
	Chain       []overview.Link `json:"chain"`
	ContinuedBy string          `json:"continued_by"`

	python bool // its record does not say whether it was fenced, and it has no events
}

// newEpicView describes an epic. status is nil unless the run is live.
func newEpicView(s epic.Summary, status *live.Status) epicView {
	v := epicView{View: s.View(), Undone: s.Undone, spent: spentBy(s)}
	if status != nil {
		v.Waiting = overview.WaitOf(*status)
	}
	return v
}

// spentBy is [epic.Summary.Spent] without the time, which for an epic with no end takes a reading of all its events.
func spentBy(s epic.Summary) epic.Total {
	if s.Usage != nil {
		return s.Spent()
	}
	booked := epic.TotalOf(s.BookedUsage(), 0)
	booked.Partial = booked.Partial || s.State != epic.Running
	return booked
}

func recordedView(s epic.Summary) epicView { return newEpicView(s, nil) }

// epicViews asks each live run whether it waits.
func epicViews(ctx context.Context, epics []epic.Summary) []epicView {
	return each(epics, func(s epic.Summary) epicView { return newEpicView(s, statusOf(ctx, s)) })
}

// standing is the epic's state in a listing.
func (v epicView) standing() string {
	switch {
	case v.Waiting != nil:
		return overview.Waiting
	case v.Undone:
		return overview.Undone
	}
	return epic.Spoken(v.State)
}

// took, output and cost give "" for what is not known. As in a budget, the time leaves out waits for a person or a limit.
func (v epicView) took() string {
	if v.EndedAt == nil {
		return ""
	}
	return progress.Seconds(cmp.Or(v.spent.Seconds, v.EndedAt.Sub(v.BeganAt).Seconds()))
}

// tookInAll is took, with the time from beginning to end if the run has waited.
func (v epicView) tookInAll() string {
	const slack = 2 // seconds, for what a run does before and after its flow
	if v.EndedAt == nil || v.spent.Seconds == 0 || v.EndedAt.Sub(v.BeganAt).Seconds() < v.spent.Seconds+slack {
		return v.took()
	}
	return fmt.Sprintf("%s, or %s with its waits", v.took(), progress.Elapsed(v.EndedAt.Sub(v.BeganAt)))
}

func (v epicView) output() string {
	if v.Usage == nil && v.spent.OutputTokens == 0 {
		return ""
	}
	return progress.Count(v.spent.OutputTokens)
}

// costText marks a lower bound with a plus.
func costText(total epic.Total) string {
	switch {
	case total.Cost == nil:
		return ""
	case total.Partial:
		return progress.Money(*total.Cost) + "+"
	}
	return progress.Money(*total.Cost)
}

func epicTable(epics []epicView, withWorkspace bool) string {
	rows := table{{"EPIC", "STATE", "FLOW", "TOOK", "OUTPUT", "COST", "TASK"}}
	if withWorkspace {
		rows[0] = append(rows[0], "WORKSPACE")
	}
	withBranch := slices.ContainsFunc(epics, func(v epicView) bool { return v.Branch != nil })
	if withBranch {
		rows[0] = append(rows[0], "BRANCH")
	}
	for _, v := range epics {
		row := []string{
			v.Name, v.standing(), v.Flow, cmp.Or(v.took(), "-"), cmp.Or(v.output(), "-"), cmp.Or(costText(v.spent), "-"),
			cmp.Or(progress.Line(v.Task, proseWidth), "-"),
		}
		if withWorkspace {
			row = append(row, v.Workspace)
		}
		if withBranch {
			row = append(row, cmp.Or(v.Branch, &epic.Branch{Name: "-"}).Name)
		}
		rows.add(row...)
	}
	return rows.String()
}

func (d epicDetails) String() string {
	var facts, agents, params, sessions table
	facts.field("Epic", d.Name)
	if d.Waiting != nil {
		facts.field("State", overview.Waiting)
	} else {
		facts.field("State", epic.Spoken(d.State))
	}
	facts.field("Reason", d.Reason)
	facts.field("Items", d.Board.Count.String())
	facts.field("Flow", d.Flow)
	if d.Runner != nil {
		facts.field("Runner", d.Runner.Name+" "+d.Runner.Version)
	}
	facts.field("Resumes", d.PickedUp)
	facts.field("Resumed by", d.resumedBy())
	facts.field("Continues", d.Continues)
	facts.field("Continued by", d.ContinuedBy)
	facts.field("Workspace", d.Workspace)
	changed := addChanges(&facts, d.Changes)
	if d.Undone && (d.Changes == nil || !d.Changes.Undone) {
		facts.field("Undone", "yes")
	}
	if d.Branch != nil {
		if d.Changes == nil {
			facts.field("Branch", d.Branch.Name)
		}
		facts.field("Copy", d.Branch.Workdir)
	}
	facts.field("Pull request", d.PullRequest)
	if !d.Fenced && !d.python {
		facts.field("Fence", "none")
	}
	facts.field("Began", d.BeganAt.Local().Format("2006-01-02 15:04:05 MST"))
	facts.field("Took", d.tookInAll())
	facts.field("Output tokens", d.output())
	facts.field("Cost", costText(d.spent))
	if len(d.Chain) > 1 {
		whole := fmt.Sprintf("%d epics", len(d.Chain))
		facts.field("Whole run", progress.Dotted(whole, progress.Seconds(d.Total.Seconds), "output "+progress.Count(d.Total.OutputTokens), costText(d.Total)))
	}
	facts.field("Budget", d.Budget.String())
	if d.Live != nil && d.Budget.Quota != nil {
		facts.field("Quota used", quota.Percent(d.Live.QuotaUsed))
	}
	facts.field("Record", d.Dir)
	for _, a := range d.Agents {
		agents.add(a.Role, spec.Agent{CLI: a.CLI, Account: a.Account, Model: a.Model, Effort: a.Effort}.String(), a.CLIVersion)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Params)) {
		params.add(name, jsonText(d.Params[name]))
	}
	const mostSessions = 10
	for _, s := range d.Sessions[:min(len(d.Sessions), mostSessions)] {
		sessions.add(s.Role, spec.Agent{CLI: s.CLI, Account: s.Account}.String(), s.ID, s.Where)
	}
	moreSessions := ""
	if len(d.Sessions) > mostSessions {
		moreSessions = fmt.Sprintf("and %d more; --json has them all", len(d.Sessions)-mostSessions)
	}
	items, value := progress.Joined(d.Value, d.Board, time.Now()), ""
	if items == "" {
		items = progress.Board(d.Board, time.Now())
		value = progress.Value(d.Value)
	}
	more := "Every step: hmz epic log "
	if d.python {
		more = "Its conversations: hmz epic trace "
	}
	return facts.String() + section("Waiting for", waitingFor(d.Live)) + section("Task", d.Task) +
		section("Board", items) + section("Agents", agents.String()) +
		section("Environments", strings.Join(d.Envs, "\n")) +
		section("Params", params.String()) + section("Sessions", sessions.String()+moreSessions) + section("Spent", shareTable(d.Shares)) +
		section("Changed files", changed) +
		section("Value", value) + section("Trace", d.Trace) +
		"\n" + more + d.Name + "\n"
}

// resumedBy names the next epic of the chain, or gives "".
func (d epicDetails) resumedBy() string {
	next := 1 + slices.IndexFunc(d.Chain, func(link overview.Link) bool { return link.Name == d.Name })
	if next == 0 || next == len(d.Chain) {
		return ""
	}
	return d.Chain[next].Name
}

func shareTable(shares []event.Share) string {
	var rows table
	for _, s := range shares {
		cost := "cost unknown"
		if s.Cost != nil {
			cost = progress.Money(*s.Cost)
		}
		account := spec.Agent{CLI: s.CLI, Account: s.Account}.String()
		rows.add(account, progress.Line(s.Model, proseWidth), "input "+progress.Count(s.Tokens()-s.Output), "output "+progress.Count(s.Output), cost)
	}
	return rows.String()
}

// jsonText spells a value that came from JSON, or is bound for it.
func jsonText(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// statusOf returns nil for a run that is over.
func statusOf(ctx context.Context, summary epic.Summary) *live.Status {
	if summary.State != epic.Running {
		return nil
	}
	run, err := live.Attach(ctx, summary, "cli")
	if err != nil {
		return nil
	}
	defer run.Close()
	status, err := live.Now(ctx, run)
	if err != nil {
		return nil
	}
	return &status
}

// waitingFor says what holds a live run up.
func waitingFor(status *live.Status) string {
	if status == nil {
		return ""
	}
	var rows table
	for _, q := range status.Questions {
		rows.add("an answer", fmt.Sprintf("%s (%s; use hmz epic answer)", progress.Dotted(q.Item, q.Text), q.ID))
		for i, option := range q.Options {
			rows.add("", fmt.Sprintf("%d. %s", i+1, option))
		}
	}
	for _, b := range status.Branches {
		if b.Op != "ask" || len(status.Questions) == 0 {
			rows.add(b.Op, progress.Dotted(b.Item, progress.Line(b.About, proseWidth)), "for "+progress.Elapsed(status.At.Sub(b.Since))+" so far")
		}
	}
	for _, rest := range status.Resting {
		rows.add("a limit", rest.Account, "until "+quota.When(rest.Until)+", as "+rest.Why)
	}
	for _, q := range status.Quotas {
		rows.add("quota", q.Account, progress.Headroom(q.Reading, status.At))
	}
	return rows.String()
}
