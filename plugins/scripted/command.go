package main

import (
	"encoding/json"
	"strings"

	"hmz.local/plugins/scripted/internal/agent"
	"hmz.local/sdk/plugin"
)

// command says how to start the CLI. The script's path stands where a model's name would.
func command(spec plugin.Spec) plugin.Command {
	args := []string{"agent"}
	if spec.Model != "" {
		args = append(args, "--script", spec.Model)
	}
	if spec.Resume != "" {
		args = append(args, "--resume", spec.Resume)
	}
	if spec.Fork {
		args = append(args, "--fork")
	}
	var hooks []string
	for _, moment := range spec.Hooks {
		hooks = append(hooks, string(moment))
	}
	if hooks != nil {
		args = append(args, "--hooks", strings.Join(hooks, ","))
	}
	env := map[string]string{}
	if spec.Endpoint.URL != "" {
		env[agent.URLVar], env[agent.KeyVar] = spec.Endpoint.URL, spec.Endpoint.Token
	}
	if len(spec.MCP) > 0 {
		servers, _ := json.Marshal(spec.MCP) // strings
		env[agent.ServersVar] = string(servers)
	}
	return plugin.Command{Args: args, Env: env}
}
