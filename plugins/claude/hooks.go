package main

import (
	"cmp"
	"context"
	"encoding/json"

	"hmz.local/sdk/plugin"
)

// foreverSeconds is about the longest that a JavaScript timer can wait.
const foreverSeconds = 23 * 24 * 60 * 60

var hookEvents = map[plugin.Moment]string{
	plugin.PreToolUse: "PreToolUse", plugin.SubagentStart: "SubagentStart", plugin.SubagentStop: "SubagentStop",
}

// callbacks returns the hooks to register with claude. A callback's id is the name of its moment.
func callbacks(spec plugin.Spec) object {
	hooks := object{}
	for moment, event := range hookEvents {
		if spec.Hooked(moment) {
			hooks[event] = []object{{"hookCallbackIds": []plugin.Moment{moment}, "timeout": foreverSeconds}}
		}
	}
	if spec.Endpoint.URL == "" { // with an endpoint, the gateway itself holds requests back at a limit
		for _, event := range beforeRequestEvents {
			hooks[event] = []object{{"hookCallbackIds": []plugin.Moment{beforeRequest}}}
		}
	}
	return hooks
}

func toolHook(moment plugin.Moment, tool string, input json.RawMessage) plugin.Hook {
	hook := plugin.Hook{Moment: moment, Tool: tool, Input: input}
	if tool == "Bash" || tool == "Monitor" || tool == "PowerShell" {
		hook.Command = plugin.CommandIn(input)
	}
	return hook
}

// onCallback runs with c.mu held.
func (c *cli) onCallback(id string, request controlRequest) {
	if request.Callback == beforeRequest {
		c.onBeforeRequest(id)
		return
	}
	var event struct {
		Tool      string          `json:"tool_name"`
		Input     json.RawMessage `json:"tool_input"`
		AgentID   string          `json:"agent_id"`
		AgentType string          `json:"agent_type"`
		Said      string          `json:"last_assistant_message"`
	}
	plugin.DecodeJSON(request.Input, &event)
	hook := plugin.Hook{Moment: request.Callback, Subagent: event.AgentType, Text: event.Said}
	if hook.Moment == plugin.PreToolUse {
		hook = toolHook(hook.Moment, event.Tool, event.Input)
	} else if sub := c.subagents[event.AgentID]; sub != nil && hook.Moment == plugin.SubagentStart {
		hook.Text = sub.task
	}
	c.replyLater(id, func(ctx context.Context) any {
		verdict := c.host.Hook(ctx, hook)
		if !verdict.Block || hook.Moment != plugin.PreToolUse {
			return object{} // not "allow", which would outrank the user's own rules
		}
		return object{"hookSpecificOutput": object{
			"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": verdict.Reason,
		}}
	})
}

func (c *cli) askPermission(ctx context.Context, request controlRequest) permission {
	if verdict := c.host.Hook(ctx, toolHook(plugin.PermissionRequest, request.Tool, request.Input)); verdict.Block {
		return deny(cmp.Or(verdict.Reason, "The flow forbids it."))
	}
	return permission{Behavior: "allow", Input: request.Input}
}

// mcpConfig returns the file for --mcp-config, whose servers claude adds to the user's own.
func mcpConfig(servers []plugin.MCPServer) []byte {
	entries := object{}
	for _, server := range servers {
		entries[server.Name] = object{
			"type": "http", "url": server.URL, "headers": object{"Authorization": "Bearer " + server.Token},
			"timeout":    foreverSeconds * 1000,
			"alwaysLoad": true, // or the first prompt may go without its tools
		}
	}
	content, _ := json.Marshal(object{"mcpServers": entries}) // strings, numbers and booleans
	return content
}
