package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/budget"
	"hmz.local/core/internal/epic"
	"hmz.local/core/internal/live"
	"hmz.local/core/internal/progress"
	"hmz.local/core/internal/spec"
)

// An epicView is an epic as `hmz epic list --json` gives it.
type epicView struct {
	Name      string         `json:"name"`
	State     string         `json:"state"`
	Reason    string         `json:"reason"`
	Flow      string         `json:"flow"`
	Ref       string         `json:"ref"`
	Task      string         `json:"task"`
	Workspace string         `json:"workspace"`
	Dir       string         `json:"dir"`
	BeganAt   time.Time      `json:"began_at"`
	EndedAt   *time.Time     `json:"ended_at"`
	PickedUp  string         `json:"picked_up"`
	Fenced    bool           `json:"fenced"`
	Agents    []agentView    `json:"agents"`
	Envs      []string       `json:"envs"`
	Params    map[string]any `json:"params"`
	Budget    budget.Limits  `json:"budget"`
	Usage     *usageView     `json:"usage"`
	Sessions  []sessionView  `json:"sessions"`
}

type agentView struct {
	Role           string `json:"role"`
	CLI            string `json:"cli"`
	Account        string `json:"account"`
	Model          string `json:"model"`
	Effort         string `json:"effort"`
	CLIVersion     string `json:"cli_version"`
	AdapterVersion string `json:"adapter_version"`
	AdapterSHA256  string `json:"adapter_sha256"`
}

type usageView struct {
	Cost         *float64 `json:"cost"`
	OutputTokens int64    `json:"output_tokens"`
	Seconds      float64  `json:"seconds"`
}

type sessionView struct {
	Role    string `json:"role"`
	CLI     string `json:"cli"`
	Account string `json:"account"`
	ID      string `json:"id"`
	Where   string `json:"where"`
	Parent  string `json:"parent"`
}

// epicDetails adds what only a pass over the events can tell.
type epicDetails struct {
	epicView
	Value json.RawMessage `json:"value"`
	Trace string          `json:"trace"`
	Live  *live.Status    `json:"live"` // nil once it is over
}

func newEpicView(s epic.Summary) epicView {
	view := epicView{
		Name: s.Name, State: s.State, Reason: s.Reason, Flow: s.Began.Flow, Ref: s.Began.Ref, Task: s.Began.Task,
		Workspace: s.Began.Workspace, Dir: s.Dir, BeganAt: s.BeganAt, PickedUp: s.Began.PickedUp, Fenced: s.Began.Fenced,
		Envs: append([]string{}, s.Began.Envs...), Params: map[string]any{}, Budget: s.Began.Budget,
		Agents: each(s.Began.Agents, func(a epic.Agent) agentView {
			return agentView{
				Role: a.Agent, CLI: a.Backend, Account: a.Provider, Model: a.Model, Effort: a.Effort,
				CLIVersion: a.CLIVersion, AdapterVersion: a.AdapterVersion, AdapterSHA256: a.AdapterSHA256,
			}
		}),
		Sessions: each(s.Sessions, func(o epic.Opened) sessionView {
			where, account := o.Where, o.Provider
			if account == "local" {
				account = ""
			}
			if s.State == epic.Unfinished && o.Home != "" {
				where = o.Home // the run never moved them
			}
			return sessionView{Role: o.Agent, CLI: o.Backend, Account: account, ID: o.Session, Where: where, Parent: o.Parent}
		}),
	}
	maps.Copy(view.Params, s.Began.Params)
	if !s.EndedAt.IsZero() {
		view.EndedAt = &s.EndedAt
	}
	if s.Usage != nil {
		view.Usage = &usageView{Cost: s.Usage.Cost, OutputTokens: s.Usage.OutputTokens, Seconds: s.Usage.Seconds}
	}
	return view
}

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
	for _, v := range each(epics, newEpicView) {
		row := []string{
			v.Name, v.State, v.Flow, cmp.Or(v.took(), "-"), cmp.Or(v.output(), "-"), cmp.Or(v.cost(), "-"),
			cmp.Or(progress.Line(v.Task, proseWidth), "-"),
		}
		if withWorkspace {
			row = append(row, v.Workspace)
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
	facts.field("Resumes", d.PickedUp)
	facts.field("Workspace", d.Workspace)
	if !d.Fenced {
		facts.field("Fence", "none")
	}
	facts.field("Began", d.BeganAt.Local().Format("2006-01-02 15:04:05 MST"))
	facts.field("Took", d.took())
	facts.field("Output tokens", d.output())
	facts.field("Cost", d.cost())
	facts.field("Budget", d.Budget.String())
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
	return facts.String() + section("Waiting for", waitingFor(d.Live)) + section("Task", d.Task) + section("Agents", agents.String()) +
		section("Environments", strings.Join(d.Envs, "\n")) +
		section("Params", params.String()) + section("Sessions", sessions.String()) +
		section("Value", valueText(d.Value)) + section("Trace", d.Trace) +
		"\nEvery step: hmz epic log " + d.Name + "\n"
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
