package epic

import (
	"maps"
	"time"

	"hmz.local/core/internal/config/budget"
)

// A View is an epic as `hmz epic list --json` and `hmz web` give it. It never has the ticket.
type View struct {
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
	Imported  bool           `json:"imported"`
	Fenced    bool           `json:"fenced"`
	Agents    []agentView    `json:"agents"`
	Envs      []string       `json:"envs"`
	Params    map[string]any `json:"params"`
	Budget    budget.Limits  `json:"budget"`
	Usage     *Totals        `json:"usage"`
	Sessions  []sessionView  `json:"sessions"`

	Continues   string  `json:"continues,omitempty"`
	Branch      *Branch `json:"branch,omitempty"`
	PullRequest string  `json:"pull_request,omitempty"`
	Runner      *Runner `json:"runner,omitempty"`
	Undone      bool    `json:"undone,omitempty"`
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

type sessionView struct {
	Role    string `json:"role"`
	CLI     string `json:"cli"`
	Account string `json:"account"`
	ID      string `json:"id"`
	Where   string `json:"where"`
	Parent  string `json:"parent"`
}

// View returns what a front end may show of s.
func (s Summary) View() View {
	view := View{
		Name: s.Name, State: s.State, Reason: s.Reason, Flow: s.Began.Flow, Ref: s.Began.Ref, Task: s.Began.Task,
		Workspace: s.Began.Workspace, Dir: s.Dir, BeganAt: s.BeganAt, PickedUp: s.Began.PickedUp, Fenced: s.Began.Fenced,
		Envs: append([]string{}, s.Began.Envs...), Params: map[string]any{}, Budget: s.Began.Budget, Usage: s.Usage,
		Imported: s.Imported, Agents: []agentView{}, Sessions: []sessionView{},
		Continues: s.Began.Continues, Branch: s.Began.Branch, PullRequest: s.PullRequest, Runner: s.Began.Runner, Undone: s.Undone,
	}
	maps.Copy(view.Params, s.Began.Params)
	if !s.EndedAt.IsZero() {
		view.EndedAt = &s.EndedAt
	}
	for _, a := range s.Began.Agents {
		view.Agents = append(view.Agents, agentView{
			Role: a.Role, CLI: a.CLI, Account: a.Account, Model: a.Model, Effort: a.Effort,
			CLIVersion: a.CLIVersion, AdapterVersion: a.AdapterVersion, AdapterSHA256: a.AdapterSHA256,
		})
	}
	for _, o := range s.Sessions {
		session := sessionView{Role: o.Role, CLI: o.CLI, Account: o.Account, ID: o.Session, Where: o.Where, Parent: o.Parent}
		if session.Account == "local" {
			session.Account = ""
		}
		if s.State == Unfinished && o.Home != "" {
			session.Where = o.Home // a killed run did not move its files into the epic
		}
		view.Sessions = append(view.Sessions, session)
	}
	return view
}
