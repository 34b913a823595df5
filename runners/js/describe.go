package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"hmz.local/sdk/plugin/runner"
)

const workerRole = "worker"

// modelRoles are the optional roles. Each takes the agents that ask for a model of its name.
var modelRoles = []string{"haiku", "sonnet", "opus"}

// flowName matches what hmz takes as the name of a flow.
var flowName = regexp.MustCompile(`^\w[\w.-]*$`)

// describe declares a script's flow, without running any of it.
func describe(path string) runner.Description {
	s, err := loadScript(path)
	if err != nil {
		return runner.Description{Error: scriptError(err.Error())}
	}
	name := s.meta.name
	if !flowName.MatchString(name) {
		name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	}
	flow := runner.Flow{
		Name:        name,
		Description: strings.Join(strings.Fields(s.meta.description), " "),
		Doc:         s.meta.doc(),
		Task:        "optional",
		Agents:      []runner.Role{{Name: workerRole}},
		Params: []runner.Param{{Name: "concurrency", Type: "int", Args: map[string]any{
			"default": 16, "min": 1, "max": 256, "help": "how many agents work at once",
		}}},
	}
	for _, name := range modelRoles {
		flow.Agents = append(flow.Agents, runner.Role{Name: name, Args: map[string]any{"optional": true}})
	}
	return runner.Description{Flows: []runner.Flow{flow}}
}

func (m meta) doc() string {
	parts := []string{m.description}
	if m.whenToUse != "" {
		parts = append(parts, m.whenToUse)
	}
	var phases []string
	for i, phase := range m.phases {
		phases = append(phases, fmt.Sprintf("%d. %s", i+1, phase))
	}
	if len(phases) > 0 {
		parts = append(parts, strings.Join(phases, "\n"))
	}
	return strings.Join(parts, "\n\n")
}

func scriptError(message string) *runner.Error {
	return &runner.Error{Kind: "script", Message: message}
}
