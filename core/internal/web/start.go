package web

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"hmz.local/core/internal/daemon"
	"hmz.local/core/internal/run"
	"hmz.local/core/internal/setup"
	"hmz.local/core/internal/spec"
)

type startBody struct {
	Workspace string                `json:"workspace"`
	Flow      string                `json:"flow"`
	Task      string                `json:"task"`
	Agents    map[string]agentParts `json:"agents"` // by role
	Envs      map[string]string     `json:"envs"`   // by role
	Params    map[string]string     `json:"params"` // the budget's too
	Allow     []string              `json:"allow"`
}

// startRun checks only that each choice is read as it was meant. The run checks the rest.
func (s *Server) startRun(r *http.Request, body startBody) (any, error) {
	workspace, err := s.folder(body.Workspace)
	if err != nil {
		return nil, err
	} else if body.Flow == "" {
		return nil, fail(http.StatusBadRequest, "name the flow to run")
	}
	chosen := setup.Setup{Flow: body.Flow, Params: body.Params, Allow: body.Allow}
	for _, role := range slices.Sorted(maps.Keys(body.Agents)) {
		agent := spec.Agent(body.Agents[role])
		agent.Role = role
		if err := setup.CheckAgent(agent); err != nil {
			return nil, fmt.Errorf("role %.80s: %w", role, err)
		}
		chosen.Agents = append(chosen.Agents, agent)
	}
	for _, role := range slices.Sorted(maps.Keys(body.Envs)) {
		env, err := spec.ParseEnv(role, body.Envs[role])
		if err != nil {
			return nil, fmt.Errorf("environment %.80s: %w", role, err)
		}
		chosen.Envs = append(chosen.Envs, env)
	}
	for key, value := range body.Params {
		if err := setup.CheckAlone(key, value); err != nil {
			return nil, fmt.Errorf("param %.80s: %w", key, err)
		}
	}
	summary, err := daemon.Start(r.Context(), chosen.Request(workspace, body.Task))
	if err != nil {
		return nil, err
	}
	_ = chosen.Remember(workspace) // the run has begun, whatever the settings allow
	return map[string]string{"name": summary.Name}, nil
}

func resumeRun(r *http.Request, o address) (any, error) {
	earlier, err := findRun(o.Run)
	if err != nil {
		return nil, err
	}
	begun, err := daemon.Start(r.Context(), run.Request{Workspace: earlier.Began.Workspace, Resume: &run.Resume{Epic: earlier.Name}})
	return begun.View(), err
}
