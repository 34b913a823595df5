package main

import (
	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
)

// A guard is what claude must be started with, so that its agent reaches neither the
// account's connectors nor claude's own sign-in and state.
type guard struct {
	args     []string
	env      map[string]string // which must outrank the "env" of the user's settings
	settings object
	shared   []string // as in plugin.Command
}

func guardFor(spec plugin.Spec) guard {
	g := guard{env: map[string]string{}, settings: object{}}
	var denied []string
	if spec.Connectors {
		g.env["MCP_CONNECTION_NONBLOCKING"] = "0" // or the first prompt would go without their tools
	} else {
		g.env["ENABLE_CLAUDEAI_MCP_SERVERS"] = "false"
		g.settings["disableClaudeAiConnectors"] = true
		denied = append(denied, "RemoteTrigger") // it starts work in the cloud, which has the connectors
	}
	if spec.OnlyGivenServers() {
		allowed := []object{}
		for _, server := range spec.MCP {
			allowed = append(allowed, object{"serverName": server.Name})
		}
		g.settings["allowedMcpServers"] = allowed
	}
	if spec.Fenced {
		id := spec.Resume
		if id == "" || spec.Fork {
			id = uuid.NewString()
			g.args = append(g.args, "--session-id="+id)
		}
		denied = append(denied, fileRules(spec, id)...)
		denied = append(denied, "EnterPlanMode") // its plan would lie among the user's own
		g.shared = resultsOf(spec, id)
		g.env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1" // the user's own sessions would obey what is saved there
		g.env["CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS"] = "1"
	}
	if spec.ShellPrefix != "" {
		g.env[manifest.Shell.Prefix] = spec.ShellPrefix
	}
	if len(denied) > 0 {
		g.settings["permissions"] = object{"deny": denied}
	}
	return g
}
