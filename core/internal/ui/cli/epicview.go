package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
)

// An epicView puts an epic into words.
type epicView struct{ epic.View }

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

	python bool // its record does not say whether it was fenced, and it has no events
}

func newEpicView(s epic.Summary) epicView { return epicView{s.View()} }

// took, output and cost give "" for what is not known.
func (v epicView) took() string {
	if v.EndedAt == nil {
		return ""
	}
	return progress.Elapsed(v.EndedAt.Sub(v.BeganAt))
}

func (v epicView) output() string {
	if v.Usage == nil {
		return ""
	}
	return progress.Count(v.Usage.OutputTokens)
}

func (v epicView) cost() string {
	if v.Usage == nil || v.Usage.Cost == nil {
		return ""
	}
	return progress.Money(*v.Usage.Cost)
}

func epicTable(epics []epic.Summary, withWorkspace bool) string {
	rows := table{{"EPIC", "STATE", "FLOW", "TOOK", "OUTPUT", "COST", "TASK"}}
	if withWorkspace {
		rows[0] = append(rows[0], "WORKSPACE")
	}
	withBranch := slices.ContainsFunc(epics, func(s epic.Summary) bool { return s.Began.Branch != nil })
	if withBranch {
		rows[0] = append(rows[0], "BRANCH")
	}
	for _, v := range each(epics, newEpicView) {
		row := []string{
			v.Name, v.State, v.Flow, cmp.Or(v.took(), "-"), cmp.Or(v.output(), "-"), cmp.Or(v.cost(), "-"),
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
	facts.field("State", d.State)
	facts.field("Reason", d.Reason)
	facts.field("Flow", d.Flow)
	if d.Runner != nil {
		facts.field("Runner", d.Runner.Name+" "+d.Runner.Version)
	}
	facts.field("Resumes", d.PickedUp)
	facts.field("Continues", d.Continues)
	facts.field("Workspace", d.Workspace)
	changed := addChanges(&facts, d.Changes)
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
	facts.field("Took", d.took())
	facts.field("Output tokens", d.output())
	facts.field("Cost", d.cost())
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
	for _, s := range d.Sessions {
		sessions.add(s.Role, spec.Agent{CLI: s.CLI, Account: s.Account}.String(), s.ID, s.Where)
	}
	more := "Every step: hmz epic log "
	if d.python {
		more = "Its conversations: hmz epic trace "
	}
	return facts.String() + section("Waiting for", waitingFor(d.Live)) + section("Task", d.Task) + section("Agents", agents.String()) +
		section("Environments", strings.Join(d.Envs, "\n")) +
		section("Params", params.String()) + section("Sessions", sessions.String()) + section("Spent", shareTable(d.Shares)) +
		section("Changed files", changed) +
		section("Value", valueText(d.Value)) + section("Trace", d.Trace) +
		"\n" + more + d.Name + "\n"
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

// valueText gives a string as it is, nothing for null, and other values as JSON.
func valueText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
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
		rows.add("an answer", fmt.Sprintf("%s (%s; use hmz epic answer)", q.Text, q.ID))
		for i, option := range q.Options {
			rows.add("", fmt.Sprintf("%d. %s", i+1, option))
		}
	}
	for _, b := range status.Branches {
		if b.Op != "ask" || len(status.Questions) == 0 {
			rows.add(b.Op, progress.Line(b.About, proseWidth), "for "+progress.Elapsed(status.At.Sub(b.Since))+" so far")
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
