package export

import (
	"runtime"
	"time"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/record/epic"
)

const manifestFile = "manifest.json"

// A manifest lets a person see what an archive holds. An import does not need it.
type manifest struct {
	Humanize  string            `json:"humanize"`
	Made      time.Time         `json:"made"`
	Machine   string            `json:"machine"`
	Epic      string            `json:"epic"`
	Run       runFacts          `json:"run"`
	Workspace map[string]string `json:"workspace"`
	Agents    []agentFacts      `json:"agents"`
	Envs      []string          `json:"envs"`
	Sessions  []sessionFacts    `json:"sessions"`
	Held      []string          `json:"held"`
	Redacted  []string          `json:"redacted"`
}

type runFacts struct {
	Flow      string    `json:"flow"`
	Task      string    `json:"task"`
	Began     time.Time `json:"began"`
	Ended     time.Time `json:"ended,omitzero"`
	How       string    `json:"how"`
	Resumable bool      `json:"resumable"`
}

type agentFacts struct {
	epic.FilledRole
	Runs string `json:"runs"` // as -a takes it
}

type sessionFacts struct {
	Name     string   `json:"name"`
	Agent    string   `json:"agent"`
	Backend  string   `json:"backend"`
	Provider string   `json:"provider"`
	Session  string   `json:"session"`
	Logs     []string `json:"logs"`
	Because  string   `json:"because,omitempty"` // why there are none
}

func manifestOf(s epic.Summary) manifest {
	m := manifest{
		Humanize: version.String(), Made: time.Now().UTC(), Machine: runtime.GOOS + "/" + runtime.GOARCH, Epic: s.Name,
		Run:       runFacts{s.Began.Flow, s.Began.Task, s.BeganAt, s.EndedAt, s.State, s.Began.Resumable},
		Workspace: map[string]string{"at": s.Began.Workspace},
		Agents:    []agentFacts{}, Envs: s.Began.Envs, Sessions: []sessionFacts{}, Redacted: rules,
	}
	if s.State == epic.Unfinished {
		m.Run.How = "left unfinished"
	}
	for _, a := range s.Began.Agents {
		m.Agents = append(m.Agents, agentFacts{a, spec.Agent{Role: a.Role, CLI: a.CLI, Account: a.Account, Model: a.Model, Effort: a.Effort}.String()})
	}
	for _, o := range s.Sessions {
		m.Sessions = append(m.Sessions, sessionFacts{o.Name, o.Role, o.CLI, o.Account, o.Session, []string{}, "the epic holds no file of this conversation"})
	}
	return m
}
