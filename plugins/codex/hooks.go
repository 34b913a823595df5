package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const foreverSeconds = 365 * 24 * 60 * 60

// hookEvents has codex's name for each moment, and the TOML that fills the
// arguments of the host's tool. Approvals come as requests instead.
var hookEvents = map[plugin.Moment]struct{ name, input, more string }{
	plugin.PreToolUse:    {"PreToolUse", `tool="${tool_name}", input="${tool_input}", shell="Bash"`, `, onFailure="block"`},
	plugin.SubagentStart: {"SubagentStart", `subagent="${agent_type}"`, ""},
	plugin.SubagentStop:  {"SubagentStop", `subagent="${agent_type}", text="${last_assistant_message}"`, ""},
}

// hookSettings returns the settings that register the flow's hooks. They go on the command line, so that codex can list them
// before a thread is open.
func hookSettings(spec plugin.Spec) (settings []string) {
	for _, moment := range spec.Hooks {
		if event, ok := hookEvents[moment]; ok {
			settings = append(settings, fmt.Sprintf(`hooks.%s=[{hooks=[{type="mcp_tool", server=%q, tool=%q, timeout=%d, input={moment=%q, %s}%s}]}]`,
				event.name, spec.HookServer.Name, plugin.HookTool, foreverSeconds, moment, event.input, event.more))
		}
	}
	return settings
}

// A hookRun is how one hook ended. It may be one of the user's.
type hookRun struct {
	EventName, Status, SourcePath string
	Entries                       []struct{ Text string }
}

// heldBack reports whether the hook kept an input from the model, and in what words.
func (r hookRun) heldBack() (words string, held bool) {
	if r.EventName != "userPromptSubmit" && r.EventName != "sessionStart" {
		return "", false
	}
	words = fmt.Sprintf("the %s hook in %s %s the prompt", r.EventName, r.SourcePath, r.Status)
	for _, entry := range r.Entries {
		words += ": " + entry.Text
	}
	return words, r.Status == "blocked" || r.Status == "stopped"
}

type listedHook struct {
	Key, Server, Source, CurrentHash, TrustStatus string
	Enabled                                       bool
}

// ownHooks returns hmz's hooks as codex lists them. It fails unless each of hookSettings is there and usable.
func (s *session) ownHooks(params object, usable func(listedHook) bool) ([]listedHook, error) {
	wanted := len(hookSettings(s.spec))
	if wanted == 0 {
		return nil, nil
	}
	var listed struct {
		Data []struct{ Hooks []listedHook }
	}
	if err := s.call("hooks/list", params, &listed); err != nil {
		return nil, err
	}
	var own []listedHook
	for _, entry := range listed.Data {
		own = append(own, slices.DeleteFunc(entry.Hooks, func(h listedHook) bool {
			return h.Source != "sessionFlags" || h.Server != s.spec.HookServer.Name || !usable(h)
		})...)
	}
	if len(own) < wanted {
		return nil, failure.New(failure.Unsupported, "codex would not run the flow's hooks; update it, and check that its administrator allows hooks")
	}
	return own, nil
}

// addFlowParts adds the flow's servers, hooks and skills to a thread's configuration.
// Only hmz's own hooks are trusted, and for this thread alone.
func (s *session) addFlowParts(config object) error {
	for _, server := range s.spec.MCP {
		config["mcp_servers."+server.Name] = mcpServer(server, "deferred")
	}
	hooks, err := s.ownHooks(object{}, func(listedHook) bool { return true })
	if err != nil {
		return err
	}
	state := object{}
	for _, hook := range hooks {
		state[hook.Key] = object{"trusted_hash": hook.CurrentHash, "enabled": true}
	}
	if len(state) > 0 {
		config["hooks.state"] = state
		config["mcp_servers."+s.spec.HookServer.Name] = mcpServer(s.spec.HookServer, "direct", "deferred", "code_mode")
	}
	if s.spec.Hooked(plugin.PreToolUse) { // no hook sees a hosted search, or what is typed into a terminal
		config["web_search"] = "disabled"
		config["features.unified_exec_tty"] = false
	}
	if s.spec.Skills == "" {
		return nil
	}
	config["features.omit_skill_descriptions"] = false
	return s.call("skills/extraRoots/set", object{"extraRoots": []string{s.spec.Skills}}, nil)
}

// checkHooks refuses a thread in which a veto would not bind.
func (s *session) checkHooks(thread string) error {
	_, err := s.ownHooks(object{"threadId": thread}, func(h listedHook) bool { return h.Enabled && h.TrustStatus == "trusted" })
	return err
}

func mcpServer(server plugin.MCPServer, omitFrom ...string) object {
	return object{
		"url": server.URL, "http_headers": object{"Authorization": "Bearer " + server.Token},
		"required": true, "tool_timeout_sec": foreverSeconds, "default_tools_approval_mode": "approve", "omit_tools_from": omitFrom,
	}
}

// approval decides on a command or a patch. codex takes no reason for a refusal.
func (s *session) approval(ctx context.Context, tool, itemID, command string) string {
	if !s.spec.Hooked(plugin.PermissionRequest) {
		return "accept"
	}
	input := object{"command": command}
	if tool == patchTool {
		s.locked(func() { input = object{"changes": s.patches[itemID]} })
	}
	encoded, _ := json.Marshal(input) // strings
	if s.host.Hook(ctx, plugin.Hook{Moment: plugin.PermissionRequest, Tool: tool, Input: encoded, Command: command}).Block {
		return "decline"
	}
	return "accept"
}
