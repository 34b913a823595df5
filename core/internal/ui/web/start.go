package web

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/ui/setup"
)

type startBody struct {
	Workspace string                `json:"workspace"`
	Flow      string                `json:"flow"`
	Task      string                `json:"task"`
	Agents    map[string]agentParts `json:"agents"` // by role
	Envs      map[string]string     `json:"envs"`   // by role
	Params    map[string]string     `json:"params"` // the budget's too
	Allow     []string              `json:"allow"`

	Destination setup.Destination `json:"destination"`
	Branch      string            `json:"branch"`
}

// startRun checks only that each choice is read as it was meant. The run checks the rest.
func (s *Server) startRun(r *http.Request, body startBody) (any, error) {
	workspace, err := s.folder(body.Workspace)
	if err != nil {
		return nil, err
	} else if body.Flow == "" {
		return nil, fail(http.StatusBadRequest, "name the flow to run")
	}
	chosen := setup.Setup{Flow: body.Flow, Params: body.Params, Allow: body.Allow, Destination: body.Destination, Branch: body.Branch}
	if err := chosen.CheckDestination(); err != nil {
		return nil, err
	}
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
	if err := checkParams(body.Params); err != nil {
		return nil, err
	}
	summary, err := daemon.Start(r.Context(), chosen.Request(workspace, body.Task))
	if err != nil {
		return nil, err
	}
	_ = chosen.Remember(workspace) // the run has begun, so a failure to save the choices is not worth an error
	return map[string]string{"name": summary.Name}, nil
}

func checkParams(params map[string]string) error {
	for key, value := range params {
		if err := setup.CheckAlone(key, value); err != nil {
			return fmt.Errorf("param %.80s: %w", key, err)
		}
	}
	return nil
}
