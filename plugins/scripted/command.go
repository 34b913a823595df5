package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/plugins/scripted/internal/agent"
	"hmz.local/sdk/plugin"
)

// command says how to start the CLI. The script's path stands where a model's name would.
func command(spec plugin.Spec, spare string) plugin.Command {
	args := []string{"agent"}
	if spec.Model != "" {
		args = append(args, "--script", spec.Model)
	}
	if spare != "" {
		args = append(args, "--spare", spare)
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

// spareScript gives the CLI a copy of a script that is named by its absolute path, and returns
// where; "" for any other. In a worktree, that path does not lead to the user's untracked file.
func spareScript(ctx context.Context, host plugin.Host, path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", nil
	}
	script, err := os.ReadFile(path)
	if err != nil {
		return "", nil //nolint:nilerr // it may be on the CLI's machine, and if not the CLI says so
	}
	return host.WriteScratch(ctx, "script.yaml", script)
}
